# What a worker needs for machine pools, besides rbac.yaml. Where the pools' objects are in a management cluster,
# apply `-l casement.dev/side=nodes` to the nodes' cluster and `-l casement.dev/side=management` to that one, and
# bind the role there to the account of --management-kubeconfig.
# Generated from the chart by `npm run manifests`. For another namespace, install or render the chart.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: casement-pool-drains
  labels: { casement.dev/side: nodes }
rules:
  - apiGroups: ['']
    # A MachineDrainRule may select pods by the labels of their namespace.
    resources: [namespaces]
    verbs: [list]
---
# It grants nothing by itself: each namespace with pools gets a RoleBinding like the one below.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: casement-pools
  labels: { casement.dev/side: management }
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [list, watch, patch, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinesets, machinedrainrules]
    verbs: [list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get]
  - apiGroups: [controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io]
    # Each provider has kinds of its own: for the control plane's version, that templates exist, and why a machine fails.
    resources: ['*']
    verbs: [get]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hcsmachineconfigpools]
    verbs: [list, create, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hcsmachinetemplates]
    verbs: [create]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigtemplates]
    verbs: [create]
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: casement-pool-drains
  labels: { casement.dev/side: nodes }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: casement-pool-drains }
subjects:
  - { kind: ServiceAccount, name: casement, namespace: casement }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: casement-pools
  namespace: casement
  labels: { casement.dev/side: nodes }
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [casement-pools]
    verbs: [create, patch]
  - apiGroups: ['']
    # To discard a file once it is applied.
    resources: [secrets]
    resourceNames: [casement-pool-files]
    verbs: [patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [casement-slots]
    verbs: [watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: casement-pools
  namespace: casement
  labels: { casement.dev/side: nodes }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: casement-pools }
subjects:
  - { kind: ServiceAccount, name: casement, namespace: casement }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: casement-pools
  namespace: cpaas-system
  labels: { casement.dev/side: management }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: casement-pools }
subjects:
  - { kind: ServiceAccount, name: casement, namespace: casement }
