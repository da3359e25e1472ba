// The fields of a pod's spec that the stand-in kubelet acts on.

interface SecurityContext {
  windowsOptions?: { hostProcess?: boolean; runAsUserName?: string };
}

export interface Probe {
  httpGet?: { scheme?: string; host?: string; port: number | string; path?: string };
  tcpSocket?: { host?: string; port: number | string };
}

export interface Source {
  name: string;
  optional?: boolean;
  items?: { key: string; path: string }[];
}

export interface Variable {
  name: string;
  value?: string;
  valueFrom?: {
    fieldRef?: { fieldPath: string };
    configMapKeyRef?: Source & { key: string };
    secretKeyRef?: Source & { key: string };
  };
}

export interface Projection {
  configMap?: Source;
  secret?: Source;
  serviceAccountToken?: { path: string; audience?: string; expirationSeconds?: number };
  downwardAPI?: { items?: { path: string; fieldRef?: { fieldPath: string } }[] };
}

export interface Volume extends Omit<Projection, 'secret'> {
  name: string;
  secret?: Omit<Source, 'name'> & { secretName: string };
  projected?: { sources?: Projection[] };
}

export interface Container {
  name: string;
  image: string;
  imagePullPolicy?: string;
  command?: string[];
  args?: string[];
  env?: Variable[];
  ports?: { name?: string; containerPort: number }[];
  volumeMounts?: { name: string; mountPath: string; subPath?: string }[];
  securityContext?: SecurityContext;
  startupProbe?: Probe;
  livenessProbe?: Probe;
  readinessProbe?: Probe;
  terminationMessagePolicy?: string;
  lifecycle?: { preStop?: { sleep?: { seconds: number } } };
}

export interface PodSpec {
  nodeName?: string;
  serviceAccountName?: string;
  hostNetwork?: boolean;
  securityContext?: SecurityContext;
  containers: Container[];
  volumes?: Volume[];
}
