{{- $volumes := include "casement.volumes" . | fromYaml }}
{{- $builtIn := include "casement.builtIn" . }}
{{- $replicas := int .Values.replicas }}
{{- $annotations := .Values.podAnnotations }}
{{- if $builtIn }}
{{- /* Each pod would have a Temporal of its own. */}}
{{- $replicas = min $replicas 1 }}
{{- $annotations = merge (dict "kubectl.kubernetes.io/default-container" "worker") ($annotations | default dict) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "casement.metadata" . | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  {{- if $builtIn }}
  strategy: { type: Recreate }
  {{- else }}
  # A further pod would need a further node.
  strategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } }
  {{- end }}
  selector:
    matchLabels:
      {{- include "casement.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "casement.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: casement
      # A Service named temporal or casement would add variables with those prefixes.
      enableServiceLinks: false
      os: { name: linux }
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toJson }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "casement.selector" . | nindent 18 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
        {{- /* OpenShift assigns these, and refuses any others. */}}
        {{- if not .Values.openshift.enabled }}
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        {{- end }}
      containers:
        - name: worker
          image: {{ include "casement.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [worker]
          {{- with compact (list .Values.temporal.envSecret .Values.proxy.envSecret) }}
          envFrom:
            {{- range . }}
            - secretRef: { name: {{ quote . }} }
            {{- end }}
          {{- end }}
          env:
            {{- range $name, $value := include "casement.variables" . | fromYaml }}
            {{- if $value }}
            - { name: {{ $name }}, value: {{ quote $value }} }
            {{- end }}
            {{- end }}
            {{- with .Values.temporal.apiKeySecret }}
            - name: TEMPORAL_API_KEY
              valueFrom: { secretKeyRef: { name: {{ quote . }}, key: api-key } }
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: metrics, containerPort: {{ .Values.metrics.port }} }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            {{- range $name, $volume := $volumes }}
            - { name: {{ $name }}, mountPath: {{ quote $volume.path }}, readOnly: {{ not $volume.writable }} }
            {{- end }}
        {{- if $builtIn }}
        {{- include "casement.temporalContainer" . | nindent 8 }}
        {{- end }}
      volumes:
        {{- if $builtIn }}
        - { name: temporal-tmp, emptyDir: {} }
        - { name: no-token, emptyDir: {} }
        - {{ merge (dict "name" "temporal-history") (.Values.temporal.builtIn.volume | default (dict "emptyDir" dict)) | toJson }}
        {{- end }}
        {{- range $name, $volume := $volumes }}
        - {{ merge (dict "name" $name) $volume.source | toJson }}
        {{- end }}
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "casement.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # Otherwise an outage of Temporal would block the drains of these Linux nodes.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "casement.selector" . | nindent 6 }}
{{- end }}
