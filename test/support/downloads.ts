import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { create } from 'tar';

export type Files = Record<string, string | Buffer>;

/** A loopback web server. `routes` may be changed while it runs; any other path is a 404. */
export async function serve(routes: Record<string, string | Buffer | RequestListener> = {}) {
  const requests: string[] = [];
  const server = createServer((request, response) => {
    const path = request.url ?? '';
    requests.push(path);
    const route = routes[path];
    if (typeof route === 'function') route(request, response);
    else response.writeHead(route === undefined ? 404 : 200).end(route);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    routes,
    requests,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

export type TestServer = Awaited<ReturnType<typeof serve>>;

export function writeFiles(dir: string, files: Files): void {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
}

export function tarball(files: Files, { gzip = true } = {}): Buffer {
  const dir = mkdtempSync(join(tmpdir(), 'casement-tar-'));
  try {
    writeFiles(dir, files);
    create({ cwd: dir, file: join(dir, 'archive'), gzip, sync: true }, Object.keys(files));
    return readFileSync(join(dir, 'archive'));
  } finally {
    rmSync(dir, { recursive: true });
  }
}
