import { Metrics } from '../../workers/metrics.js';
import { code, table } from './markdown.js';

/** prom-client keeps these on each metric, but its types leave out the labels. */
interface Metric {
  name: string;
  type: unknown;
  help: string;
  labelNames?: string[];
}

/** Lists every metric of Casement's own that a worker serves. */
export function metricsTable(): string {
  const { registry } = new Metrics({ snapshot: () => Promise.reject(new Error('The manual reads no cluster.')) });
  const rows = registry
    .getMetricsAsArray()
    .map(({ name, type, help, labelNames = [] }: Metric) => [
      code(name),
      String(type),
      labelNames.map(code).join(', '),
      help,
    ]);
  return table(['Metric', 'Type', 'Labels', 'Meaning'], rows);
}
