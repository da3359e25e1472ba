# Generated from the schemas in model/ by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: windowsfleets.casement.dev
spec:
  group: casement.dev
  scope: Namespaced
  names:
    kind: WindowsFleet
    singular: windowsfleet
    plural: windowsfleets
    categories:
      - casement
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Release
          jsonPath: .spec.release
          type: string
        - name: Hosts
          jsonPath: .status.hosts
          type: integer
        - name: Up-to-date
          jsonPath: .status.upToDate
          type: integer
        - name: Ready
          jsonPath: .status.ready
          type: integer
        - name: Message
          jsonPath: .status.message
          type: string
      schema:
        openAPIV3Schema:
          type: object
          description: The settings of a cluster's Windows nodes.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                release:
                  type: string
                  minLength: 1
                  maxLength: 253
                  description: The WindowsRelease that nodes should run.
                rollout:
                  type: object
                  properties:
                    maxUnavailable:
                      description: "How many nodes Casement may have out of service at once: a count or a percentage. Default 1."
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      pattern: ^(100|[1-9][0-9]?)%$
                    maxUnhealthy:
                      description: A rollout waits while more nodes than this are down for other reasons. Default 40%.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: ^(100|[1-9][0-9]?)%$
                    paused:
                      description: Start nothing that takes a node out of service. Default false.
                      type: boolean
                    probation:
                      description: How long a changed node is watched after its uncordon. If it fails, it goes back and the rollout halts. Default 5m.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                    canary:
                      description: Nodes that go first.
                      type: object
                      properties:
                        count:
                          description: How many nodes go first. Default 1.
                          type: integer
                          minimum: 1
                          maximum: 9007199254740991
                        selector:
                          description: "Labels that a canary must have. Default: any node."
                          type: object
                          additionalProperties:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$
                        soak:
                          description: How long they must stay Ready before the rest follow. Default 0s.
                          type: string
                          maxLength: 32
                          pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                        approval:
                          description: Then also wait for "casement rollout approve". Default false.
                          type: boolean
                    windows:
                      description: If any is given, nothing disruptive starts outside them.
                      type: array
                      items:
                        type: object
                        properties:
                          schedule:
                            type: string
                            description: When the window opens, as five cron fields.
                          duration:
                            type: string
                            maxLength: 32
                            pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                            description: How long it stays open.
                        required:
                          - schedule
                          - duration
                    timeZone:
                      description: The windows' time zone, such as Europe/Berlin. Default UTC.
                      type: string
                drain:
                  type: object
                  properties:
                    timeout:
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                      description: How long a drain may take before it gives up and backs off; 0s for no limit. Default 30m.
                    gracePeriod:
                      description: Replaces each pod's own termination grace period. 0s counts as 1s.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                    volumeDetachTimeout:
                      description: Go on after this long although volumes are still attached. By default, and with 0s, they hold the drain up.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                    evictUnmanaged:
                      type: boolean
                      description: Also evict pods that no controller would recreate. Default false.
                    ignoreBudgets:
                      type: boolean
                      description: Delete pods whose disruption budget refuses the eviction. Default false.
                    ignoreTerminating:
                      description: Do not wait for pods that are still Terminating after their grace period. Default false.
                      type: boolean
                    ignorePinned:
                      description: Stop services under pods that their controller puts back on the cordoned node. Default false.
                      type: boolean
                ssh:
                  type: object
                  properties:
                    port:
                      description: For entries with no port of their own. Default 22.
                      type: integer
                      minimum: 1
                      maximum: 65535
                    retryFor:
                      description: How long a run keeps trying a host that is unreachable or refuses the key at first contact. Default 30s.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                    bastion:
                      description: Every connection to a host goes through it.
                      type: object
                      properties:
                        address:
                          description: An IPv4 address or a DNS name.
                          type: string
                        port:
                          description: Default 22.
                          type: integer
                          minimum: 1
                          maximum: 65535
                        username:
                          type: string
                          minLength: 1
                          maxLength: 256
                          description: The user on the bastion. It needs no shell, only TCP forwarding.
                        keySecret:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: The Secret whose private-key.pem is that user's key.
                        hostKey:
                          description: "The bastion's public host key, or its SHA256: fingerprint."
                          type: string
                      required:
                        - address
                        - username
                        - keySecret
                        - hostKey
                    strictHostKeys:
                      description: "Never pin a host key at first contact: it must be given in advance. Default false."
                      type: boolean
                node:
                  type: object
                  properties:
                    labels:
                      description: Labels for every node.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$
                    taints:
                      description: Taints for every node. Default os=Windows:NoSchedule; an empty list gives none.
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*\/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$
                          value:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$
                          effect:
                            type: string
                            enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                        required:
                          - key
                          - effect
                    readyTimeout:
                      description: How long a node may take to become Ready. Default 15m.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                    rebootTimeout:
                      description: How long a restart of Windows may take. Default 30m.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                    settleFor:
                      description: How long a restarted node must be Ready, with no further restart, before it is uncordoned. Default 10s.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                platform:
                  description: Where the hosts run. Default none.
                  type: string
                  enum:
                    - none
                    - aws
                    - azure
                    - gcp
                    - vsphere
                    - nutanix
                proxy:
                  type: object
                  properties:
                    httpProxy:
                      type: string
                      maxLength: 2048
                      pattern: ^https?:\/\/(([A-Za-z0-9._~!$&'()*+,;=:-]|%[0-9A-Fa-f]{2})+@)?([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?\/?$
                    httpsProxy:
                      type: string
                      maxLength: 2048
                      pattern: ^https?:\/\/(([A-Za-z0-9._~!$&'()*+,;=:-]|%[0-9A-Fa-f]{2})+@)?([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?\/?$
                    noProxy:
                      description: What is reached directly, with commas between.
                      type: string
                      maxLength: 8192
                      pattern: ^[ ,A-Za-z0-9.*:/_[\]-]*$
                    credentialsSecret:
                      description: A Secret with the keys username and password.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    machineWide:
                      description: Also set machine variables, without credentials.
                      type: boolean
                trustedCA:
                  description: Certificates for the hosts' root store.
                  type: object
                  properties:
                    pem:
                      description: The certificates themselves.
                      type: string
                    configMap:
                      description: A ConfigMap in Casement's namespace that holds them.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    key:
                      description: Its key. Default ca-bundle.crt.
                      type: string
                      maxLength: 253
                registries:
                  type: object
                  properties:
                    mirrors:
                      type: array
                      items:
                        type: object
                        properties:
                          source:
                            type: string
                            maxLength: 512
                            pattern: ^(https?:\/\/)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[0-9]{1,5})?(\/[a-z0-9]([a-z0-9._-]*[a-z0-9])?)*\/?$
                          mirrors:
                            minItems: 1
                            type: array
                            items:
                              type: string
                              maxLength: 512
                              pattern: ^(https?:\/\/)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[0-9]{1,5})?(\/[a-z0-9]([a-z0-9._-]*[a-z0-9])?)*\/?$
                            description: Tried in this order.
                          digestOnly:
                            description: Use them only for images named by digest. Default false.
                            type: boolean
                          neverContactSource:
                            description: Do not fall back on the source. Default false.
                            type: boolean
                        required:
                          - source
                          - mirrors
                    hosts:
                      description: Registries and mirrors that need a CA, or a login when they are pulled from directly.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[0-9]{1,5})?$
                          ca:
                            type: object
                            properties:
                              pem:
                                description: The certificates themselves.
                                type: string
                              configMap:
                                description: A ConfigMap in Casement's namespace that holds them.
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                              key:
                                description: Its key. Default ca-bundle.crt.
                                type: string
                                maxLength: 253
                        required:
                          - name
                    pullSecret:
                      description: A Secret of type kubernetes.io/dockerconfigjson, with their logins.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    pauseImage:
                      type: string
                      maxLength: 512
                      pattern: ^[a-z0-9][a-z0-9._:/-]*(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?(@sha256:[0-9a-f]{64})?$
                kubelet:
                  type: object
                  properties:
                    config:
                      description: Fields of KubeletConfiguration, merged over those that Casement sets.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                logs:
                  type: object
                  properties:
                    maxSizeMiB:
                      description: Where a service's log is rotated. Default 100.
                      type: integer
                      minimum: 1
                      maximum: 10240
                    maxFiles:
                      description: How many rotated logs each service keeps. Default 5.
                      type: integer
                      minimum: 1
                      maximum: 1000
                    maxAge:
                      description: How long they are kept. Default 168h.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                exporter:
                  type: object
                  properties:
                    collectors:
                      minItems: 1
                      type: array
                      items:
                        type: string
                        pattern: ^[a-z0-9_]{1,64}$
                    tlsSecret:
                      description: "A Secret with tls.crt, tls.key and ca.crt. Default: the kubelet's own."
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    serverName:
                      description: The name in that certificate, for Prometheus to check.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                azure:
                  type: object
                  properties:
                    nodeManager:
                      type: object
                      properties:
                        enabled:
                          description: Default true, on platform azure.
                          type: boolean
                        image:
                          description: "Default: Microsoft's, for the cluster's minor version."
                          type: string
                          maxLength: 512
                          pattern: ^[a-z0-9][a-z0-9._:/-]*(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?(@sha256:[0-9a-f]{64})?$
                        port:
                          description: For probes and metrics. Default 10263.
                          type: integer
                          minimum: 1
                          maximum: 65535
                        exposeMetrics:
                          description: "Open that port. Default: only where the PodMonitor CRD exists."
                          type: boolean
                        useInstanceMetadata:
                          description: If false, it asks the Azure API. Default true.
                          type: boolean
                        cloudConfigSecret:
                          description: Mounted if it exists; key cloud-config.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                monitorLabels:
                  description: Labels by which Prometheus selects the monitors.
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 63
                    pattern: ^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$
                auditInterval:
                  description: How often each host is checked for drift. With 0s, only when its Node turns NotReady. Default 1h.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                removalGrace:
                  description: How long removal waits when windows-instances is deleted, or one edit unlists most hosts. Default 10m.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                allowManualHosts:
                  description: Let a workflow provision a host that windows-instances does not list. Default false.
                  type: boolean
              required:
                - release
            status:
              type: object
              properties:
                observedGeneration:
                  description: The metadata.generation that this status describes.
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                conditions:
                  description: Ready is True when everything is up to date and serves.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                        description: When its status last changed.
                      observedGeneration:
                        type: integer
                        minimum: -9007199254740991
                        maximum: 9007199254740991
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                hosts:
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                ready:
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                upToDate:
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                reason:
                  type: string
                message:
                  type: string
                problems:
                  type: array
                  items:
                    type: object
                    properties:
                      reason:
                        type: string
                      message:
                        type: string
                      entry:
                        type: string
                      host:
                        description: The WindowsHost, if the problem is with one alone.
                        type: string
                    required:
                      - reason
                      - message
                warnings:
                  description: Where nodes do not do all that the settings ask.
                  type: array
                  items:
                    type: object
                    properties:
                      reason:
                        type: string
                      message:
                        type: string
                      entry:
                        type: string
                      host:
                        description: The WindowsHost, if the problem is with one alone.
                        type: string
                    required:
                      - reason
                      - message
                paused:
                  description: Set by "casement rollout pause".
                  type: boolean
                rollout:
                  type: object
                  properties:
                    target:
                      type: string
                      description: Fingerprint of the desired state that is wanted.
                    release:
                      type: string
                    asked:
                      description: Fingerprint of the release, settings and cluster facts behind the target.
                      type: string
                    canaries:
                      description: By WindowsHost.
                      type: array
                      items:
                        type: string
                    soakingSince:
                      type: string
                    approved:
                      type: boolean
                    canaryPassed:
                      type: boolean
                    from:
                      description: The last good versions when it began.
                      type: object
                      properties:
                        kubernetesVersion:
                          type: string
                        containerdVersion:
                          type: string
                    to:
                      type: object
                      properties:
                        kubernetesVersion:
                          type: string
                        containerdVersion:
                          type: string
                    downgradeFrom:
                      description: Nodes with versions up to these may go down to the release.
                      type: object
                      properties:
                        kubernetesVersion:
                          type: string
                        containerdVersion:
                          type: string
                  required:
                    - target
                    - release
                lastGood:
                  description: What the last finished rollout brought. New hosts get it meanwhile.
                  type: object
                  properties:
                    target:
                      type: string
                    release:
                      type: object
                      properties:
                        kubernetesVersion:
                          type: string
                          pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.+-]+)?$
                          description: The version that this kubelet reports.
                        containerdVersion:
                          type: string
                          pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.+-]+)?$
                          description: Decides which configuration format containerd gets.
                        artifacts:
                          minItems: 1
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 63
                                pattern: ^[a-z0-9][a-z0-9_.-]*$
                                description: Which program this is, without .exe.
                              url:
                                type: string
                                maxLength: 2048
                                pattern: ^(https?:\/\/[^/@ ]+|file:\/\/)\/.+$
                                description: "Where workers get it: an http, https or file URL."
                              sha256:
                                type: string
                                pattern: ^[0-9a-f]{64}$
                                description: SHA-256 of what the URL serves; for an archive, of the whole archive.
                              member:
                                description: Path of the program inside a tar archive.
                                type: string
                                minLength: 1
                                maxLength: 255
                            required:
                              - name
                              - url
                              - sha256
                          description: The programs that go on each host.
                        name:
                          type: string
                      required:
                        - kubernetesVersion
                        - containerdVersion
                        - artifacts
                        - name
                    facts:
                      type: object
                      properties:
                        id:
                          type: string
                        server:
                          type: string
                        caBundle:
                          type: string
                        clusterDNS:
                          type: array
                          items:
                            type: string
                        clusterDomain:
                          type: string
                        kubeletClientCa:
                          type: string
                        overlay:
                          type: object
                          properties:
                            serviceNetwork:
                              type: string
                            vxlanPort:
                              type: integer
                              minimum: -9007199254740991
                              maximum: 9007199254740991
                          required:
                            - serviceNetwork
                      required:
                        - id
                        - server
                        - caBundle
                        - clusterDNS
                        - clusterDomain
                    settings:
                      type: object
                      properties:
                        platform:
                          type: string
                          enum:
                            - none
                            - aws
                            - azure
                            - gcp
                            - vsphere
                            - nutanix
                        proxy:
                          type: object
                          properties:
                            httpProxy:
                              type: string
                            httpsProxy:
                              type: string
                            noProxy:
                              type: string
                            machineWide:
                              type: boolean
                            needsCredentials:
                              type: boolean
                          required:
                            - machineWide
                        pauseImage:
                          type: string
                        kubelet:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        logSizeMiB:
                          type: integer
                          minimum: -9007199254740991
                          maximum: 9007199254740991
                        collectors:
                          type: array
                          items:
                            type: string
                        cloudProvider:
                          type: string
                        cloudConfig:
                          type: object
                          properties:
                            name:
                              type: string
                            hash:
                              type: string
                          required:
                            - name
                            - hash
                        credentialProviders:
                          type: string
                      required:
                        - platform
                        - kubelet
                        - logSizeMiB
                        - collectors
                  required:
                    - target
                    - release
                    - facts
                removals:
                  description: Hosts that are no longer listed.
                  type: array
                  items:
                    type: object
                    properties:
                      host:
                        type: string
                      since:
                        type: string
                      graced:
                        type: boolean
                      suspect:
                        description: It waits for an entry that may be its own, mistyped.
                        type: boolean
                      entries:
                        description: The entries that it waits for.
                        type: string
                    required:
                      - host
                      - since
                      - graced
                halt:
                  description: Set when a node failed on this target; no other node is moved to it.
                  type: object
                  properties:
                    target:
                      type: string
                    host:
                      type: string
                    message:
                      type: string
                  required:
                    - target
                    - host
                    - message
                lastGoodSettings:
                  description: Fingerprint of the live settings that a first host last proved.
                  type: string
                settingsHalt:
                  description: Set when the first host failed on these live settings.
                  type: object
                  properties:
                    target:
                      type: string
                    host:
                      type: string
                    message:
                      type: string
                  required:
                    - target
                    - host
                    - message
              default:
                observedGeneration: -1
          x-kubernetes-validations:
            - rule: self.metadata.name == 'default'
              message: the WindowsFleet must be named default
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: windowsreleases.casement.dev
spec:
  group: casement.dev
  scope: Namespaced
  names:
    kind: WindowsRelease
    singular: windowsrelease
    plural: windowsreleases
    categories:
      - casement
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Kubernetes
          jsonPath: .spec.kubernetesVersion
          type: string
        - name: Containerd
          jsonPath: .spec.containerdVersion
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          description: The programs that a Windows node runs, by URL and hash.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                kubernetesVersion:
                  type: string
                  pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.+-]+)?$
                  description: The version that this kubelet reports.
                containerdVersion:
                  type: string
                  pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.+-]+)?$
                  description: Decides which configuration format containerd gets.
                artifacts:
                  minItems: 1
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9][a-z0-9_.-]*$
                        description: Which program this is, without .exe.
                      url:
                        type: string
                        maxLength: 2048
                        pattern: ^(https?:\/\/[^/@ ]+|file:\/\/)\/.+$
                        description: "Where workers get it: an http, https or file URL."
                      sha256:
                        type: string
                        pattern: ^[0-9a-f]{64}$
                        description: SHA-256 of what the URL serves; for an archive, of the whole archive.
                      member:
                        description: Path of the program inside a tar archive.
                        type: string
                        minLength: 1
                        maxLength: 255
                    required:
                      - name
                      - url
                      - sha256
                  description: The programs that go on each host.
              required:
                - kubernetesVersion
                - containerdVersion
                - artifacts
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: "a WindowsRelease is immutable: apply it under a new name and point the fleet at that"
                - rule: self.artifacts.exists_one(a, a.name == 'kubelet')
                  message: needs exactly one artifact named kubelet; "casement release build" writes a complete release
                - rule: self.artifacts.exists_one(a, a.name == 'kube-log-runner')
                  message: needs exactly one artifact named kube-log-runner; "casement release build" writes a complete release
                - rule: self.artifacts.exists_one(a, a.name == 'containerd')
                  message: needs exactly one artifact named containerd; "casement release build" writes a complete release
                - rule: self.artifacts.exists_one(a, a.name == 'containerd-shim-runhcs-v1')
                  message: needs exactly one artifact named containerd-shim-runhcs-v1; "casement release build" writes a complete release
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: windowshosts.casement.dev
spec:
  group: casement.dev
  scope: Namespaced
  names:
    kind: WindowsHost
    singular: windowshost
    plural: windowshosts
    categories:
      - casement
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Address
          jsonPath: .spec.address
          type: string
        - name: Node
          jsonPath: .status.nodeName
          type: string
        - name: Release
          jsonPath: .status.release
          type: string
        - name: Phase
          jsonPath: .status.phase
          type: string
        - name: Converged
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Message
          jsonPath: .status.message
          type: string
      schema:
        openAPIV3Schema:
          type: object
          description: Casement's record of one host. The engine writes it; people read it.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                address:
                  type: string
                  minLength: 1
                source:
                  type: string
                  enum:
                    - byoh
                    - machine
                    - manual
                username:
                  type: string
                  minLength: 1
                port:
                  type: integer
                  minimum: 1
                  maximum: 65535
                machine:
                  description: OpenShift's Machine.
                  type: object
                  properties:
                    name:
                      type: string
                    uid:
                      type: string
                  required:
                    - name
                    - uid
                labels:
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 63
                    pattern: ^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$
                taints:
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        maxLength: 253
                        pattern: ^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*\/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$
                      value:
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$
                      effect:
                        type: string
                        enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                    required:
                      - key
                      - effect
                nodeIP:
                  description: The address that the entry declares for the Node.
                  type: string
                declaredHostKey:
                  description: The entry's hostKey; it outranks the pin.
                  type: string
                hostKey:
                  description: The SSH host key, pinned at first contact.
                  type: string
                id:
                  description: Which machine this is, whatever its address. Unset until preflight passes.
                  type: string
                repinned:
                  description: The next contact may find a rebuilt machine with another ID.
                  type: boolean
                held:
                  description: "Drained for work by hand: it keeps its slot, and is not repaired."
                  type: boolean
                retired:
                  description: Deconfigured by hand; stays out of the cluster although it is listed.
                  type: boolean
              required:
                - address
                - source
                - username
                - port
            status:
              type: object
              properties:
                observedGeneration:
                  description: The metadata.generation that this status describes.
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                conditions:
                  description: Ready is True when everything is up to date and serves.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                        description: When its status last changed.
                      observedGeneration:
                        type: integer
                        minimum: -9007199254740991
                        maximum: 9007199254740991
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                phase:
                  type: string
                  enum:
                    - Pending
                    - Provisioning
                    - Ready
                    - NotReady
                    - Cordoned
                    - Upgrading
                    - Repairing
                    - Draining
                    - Rebooting
                    - Deconfiguring
                    - Blocked
                    - Failed
                    - Retired
                reason:
                  type: string
                message:
                  type: string
                since:
                  description: When the phase or reason last changed.
                  type: string
                nodeName:
                  type: string
                nodeIP:
                  type: string
                movedFrom:
                  description: The address that the host has left. Set until it is inspected at the new one.
                  type: string
                names:
                  description: The DNS names that a serving certificate may hold.
                  type: array
                  items:
                    type: string
                addresses:
                  description: The IP addresses that a serving certificate may hold.
                  type: array
                  items:
                    type: string
                machineId:
                  description: The machine's hardware UUID and MachineGuid, if they differ from spec.id.
                  type: string
                conflictsWith:
                  description: The WindowsHost whose name this machine has, or whose clone it is.
                  type: string
                release:
                  description: The release last verified on the host.
                  type: string
                kubernetesVersion:
                  type: string
                containerdVersion:
                  type: string
                target:
                  description: Fingerprint of the desired state last verified on the host.
                  type: string
                previousTarget:
                  description: Fingerprint of the desired state that it may go back to.
                  type: string
                settings:
                  description: Fingerprint of the settings that need no restart, as last applied.
                  type: string
                tryingSettings:
                  description: Fingerprint of the live settings that this host tries first.
                  type: string
                tryingTarget:
                  description: Fingerprint of the desired state that this host is applying with no drain.
                  type: string
                warning:
                  type: string
                imageWarning:
                  type: string
                key:
                  description: Fingerprint of the SSH key that it has been moved to.
                  type: string
                hasOldKey:
                  description: A key that Casement has stopped using can still log in.
                  type: boolean
                hasNodeManagerService:
                  description: Azure's node manager is still a Windows service there.
                  type: boolean
                operation:
                  description: What has begun on the host and is not finished.
                  type: object
                  required:
                    - type
                  properties:
                    type:
                      type: string
                      enum:
                        - Joining
                        - Removing
                        - Switching
                        - Restarting
                        - Verifying
                        - Replacing
                        - Probation
                        - RollingBack
                    target:
                      type: string
                      description: Fingerprint of the desired state that it switches to.
                    boot:
                      type: object
                      properties:
                        bootTime:
                          type: string
                        now:
                          type: string
                      required:
                        - bootTime
                        - now
                      description: The boot that the restart is to end.
                    machineSet:
                      type: string
                    others:
                      type: array
                      items:
                        type: string
                      description: UIDs of the set's Machines when this one was deleted.
                    since:
                      type: string
                      description: When the probation began.
                    until:
                      type: string
                      description: When the probation ends.
                    readySince:
                      description: The Ready condition's last transition when the probation began.
                      type: string
                    verifiedAt:
                      type: number
                      description: In epoch milliseconds by the host's clock. No service may start later.
                    cause:
                      type: string
                      description: How the node failed its probation.
                daemonSets:
                  description: Those whose pods were ready when the node was cordoned.
                  type: array
                  items:
                    type: string
                pulls:
                  description: What the node could pull before the change that it tries first.
                  type: array
                  items:
                    type: object
                    properties:
                      image:
                        type: string
                      outcome:
                        type: string
                        enum:
                          - Unreachable
                          - Refused
                          - Pulled
                    required:
                      - image
                      - outcome
                halt:
                  description: A copy of the last halt that this host caused.
                  type: object
                  properties:
                    target:
                      type: string
                    host:
                      type: string
                    message:
                      type: string
                  required:
                    - target
                    - host
                    - message
                uncleaned:
                  description: It was removed by force, so its machine still has the services.
                  type: boolean
                bootstrapTokenIds:
                  description: IDs, not values, of tokens given to a joining host.
                  type: array
                  items:
                    type: string
                workflow:
                  type: object
                  properties:
                    id:
                      type: string
                    runId:
                      type: string
                    type:
                      type: string
                  required:
                    - id
                    - runId
                    - type
                lastFailure:
                  type: object
                  properties:
                    action:
                      type: string
                      enum:
                        - provision
                        - upgrade
                        - drain
                        - uncordon
                        - reboot
                        - deconfigure
                        - adopt
                        - replace
                    reason:
                      type: string
                    message:
                      type: string
                    count:
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                    since:
                      description: When the first of the failures in a row happened.
                      type: string
                    inputs:
                      type: string
                      description: Fingerprint of what the run was given; a change allows a new try at once.
                    retryAt:
                      description: When the run is tried again. A cancelled run is not.
                      type: string
                  required:
                    - action
                    - count
                    - inputs
                unverified:
                  description: Written by Casement 0.1. It is read as status.operation.
                  type: boolean
                switchingTo:
                  description: Written by Casement 0.1. It is read as status.operation.
                  type: string
                restartingFrom:
                  description: Written by Casement 0.1. It is read as status.operation.
                  type: object
                  properties:
                    bootTime:
                      type: string
                    now:
                      type: string
                  required:
                    - bootTime
                    - now
                replacing:
                  description: Written by Casement 0.1. It is read as status.operation.
                  type: object
                  properties:
                    machineSet:
                      type: string
                    others:
                      type: array
                      items:
                        type: string
                      description: UIDs of the set's Machines when this one was deleted.
                  required:
                    - machineSet
                    - others
              default:
                observedGeneration: -1
