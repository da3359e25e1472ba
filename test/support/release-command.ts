// Runs "casement release" in the test's own process, where its downloads can be answered.

import http from 'node:http';
import https from 'node:https';
import { devNull } from 'node:os';
import { basename } from 'node:path';
import { mock } from 'node:test';
import { parse } from 'yaml';
import { releaseCommand } from '../../cli/commands/release/index.js';
import { serve, type Files, type TestServer } from './downloads.js';

/** Of the latest run, also one that failed. */
export const printed = { stdout: '', stderr: '' };

/** Gives the release as kubectl would read it. */
export async function runRelease(...args: string[]) {
  printed.stdout = printed.stderr = '';
  const captures = [
    mock.method(process.stdout, 'write', (text: string) => (printed.stdout += text)),
    mock.method(console, 'error', (text: string) => (printed.stderr += `${text}\n`)),
  ];
  // A build must not reach the cluster of whoever runs the tests.
  const { env } = process;
  process.env = { ...env, KUBECONFIG: devNull, KUBERNETES_SERVICE_HOST: undefined };
  try {
    await releaseCommand().parseAsync(args, { from: 'user' });
  } finally {
    process.env = env;
    for (const capture of captures) capture.mock.restore();
  }
  return parse(printed.stdout, { version: '1.1' });
}

/** Answers for every https site, at /HOST/PATH, until the mocks are restored. So no test can dial one. */
export async function serveOfficialSites(files: Files): Promise<TestServer> {
  const server = await serve({ ...files });
  mock.method(https, 'get', (url: URL, options, answer) =>
    http.get(`${server.url}/${url.host}${url.pathname}`, { ...options, agent: undefined }, answer),
  );
  return server;
}

export const LAYOUTS = {
  'official paths': (path: string) => path.slice(path.indexOf('/', 1)),
  'hosts and paths': (path: string) => path,
  'names alone': (path: string) => `/${basename(path)}`,
};

export const laidOut = (files: Files, place: (path: string) => string): Files =>
  Object.fromEntries(Object.entries(files).map(([path, content]) => [place(path), content]));
