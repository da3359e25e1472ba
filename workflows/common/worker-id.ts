declare const casementWorkerId: string;

/** Returns the cluster and the build of the worker that runs this code. The worker writes them into the bundle. */
export const workerId = () => casementWorkerId;
