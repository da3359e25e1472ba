# This cluster's name in Temporal. Each cluster in one Temporal namespace needs its own.
cluster: default

image:
  # No image is published. Build the Dockerfile, and push it to a registry of yours.
  repository: casement
  # Default: the chart's appVersion.
  tag: ''
  # sha256:…, instead of the tag.
  digest: ''
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# With temporal.address, each runs on another Linux node. The built-in Temporal has one worker at most.
# 0 leaves running a worker to you.
replicas: 2
logLevel: info

temporal:
  # HOST:PORT of a Temporal of yours. Without one, the worker's pod runs its own, on loopback only.
  address: ''
  namespace: default
  # A Secret with TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and any other of Temporal's variables, instead of the two above.
  envSecret: ''
  # A Secret with the key `api-key`. It turns TLS on. With TLS and no address, the address is that of Temporal's own
  # chart, temporal-frontend.temporal.svc:7233.
  apiKeySecret: ''
  tls:
    # Each of the three below turns it on too.
    enabled: false
    # A Secret with `ca.crt`. Default: the public roots.
    caSecret: ''
    # For mTLS, a Secret with `tls.crt` and `tls.key`.
    clientSecret: ''
    # The name in the server's certificate, if the address has another.
    serverName: ''
  # Workers that already use temporal-frontend.temporal.svc:7233 stay there, with their open runs, until this is set.
  moveToBuiltIn: false
  builtIn:
    # The pod's image.pullSecrets serve it too.
    image: temporalio/temporal:1.7.0
    # Any volume source but NFS, for the history of runs. Default: an emptyDir, so a new pod starts with no history
    # and carries on from the cluster. For example:
    #   persistentVolumeClaim: { claimName: casement-history }
    volume: {}
    resources:
      requests: { cpu: 100m, memory: 256Mi }
      limits: { memory: 2Gi }

# For the worker's own downloads. The hosts' proxy is in the WindowsFleet.
proxy:
  httpProxy: ''
  httpsProxy: ''
  noProxy: ''
  # For URLs with a password: a Secret with HTTP_PROXY and HTTPS_PROXY, instead of the values above.
  envSecret: ''

# A ConfigMap with `ca.crt`: more CAs for downloads, such as a mirror's or a proxy's.
downloadCAConfigMap: ''

artifacts:
  # Any volume source that every replica can mount, for a release's `file:` URLs. For example:
  #   persistentVolumeClaim: { claimName: windows-artifacts }
  volume: {}
  mountPath: /artifacts

cache:
  # Any volume source, for downloaded artifacts. Default: an emptyDir.
  volume: {}

crds:
  # They are upgraded with the chart, and stay when it is uninstalled.
  install: true

azure:
  enabled: false

openshift:
  enabled: false

pools:
  enabled: false
  # Those that hold pools. They must exist.
  namespaces: [cpaas-system]
  # Where the pools' objects are in another cluster: a Secret with the key `kubeconfig`. Give its account there the
  # rights in deploy/pools.yaml that are labelled casement.dev/side=management.
  managementKubeconfigSecret: ''

metrics:
  # Of /metrics and the probes.
  port: 9464
  service: false
  # These two need the Prometheus operator. The monitor brings the Service along.
  serviceMonitor: false
  prometheusRule: false
  # For both, where a Prometheus selects by label.
  labels: {}

resources:
  requests: { cpu: 100m, memory: 512Mi }
  limits: { memory: 2Gi }

nodeSelector: {}
tolerations: []
priorityClassName: ''
podAnnotations: {}
podLabels: {}
# More variables for the worker, as in a container's `env`.
env: []
