declare const casementWorkerId: string;

/** The cluster and the build of the worker that runs this code. The worker writes it at the head of the bundle. */
export const workerId = () => casementWorkerId;
