/** Lets a test look at, or hold up, something that a host is about to do. */
export class Hooks<Args extends unknown[]> {
  private readonly all = new Set<(...args: Args) => void | Promise<void>>();

  /** Gives the function that removes the hook. */
  add(hook: (...args: Args) => void | Promise<void>): () => void {
    this.all.add(hook);
    return () => this.all.delete(hook);
  }

  async run(...args: Args): Promise<void> {
    for (const hook of this.all) await hook(...args);
  }
}
