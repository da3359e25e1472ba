// Spelled out here, not imported from the product, so that a renaming there is noticed.

export const CLUSTER = 'lab';
export const NAMESPACE = 'casement';
export const TASK_QUEUE = `casement-${CLUSTER}`;
export const FLEET = 'default';
export const INSTANCES = 'windows-instances';
export const WORKER_ACCOUNT = 'casement';
export const WORKER_USER = `system:serviceaccount:${NAMESPACE}:${WORKER_ACCOUNT}`;
