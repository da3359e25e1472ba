import { z } from 'zod';
import { parseJson } from '../../util/json.js';

const DockerConfigSchema = z.object({ auths: z.record(z.string(), z.unknown()) });

/** `Buffer` skips any other character, and would decode a wrong login. */
const BASE64 = /^[\w+/\s-]*(=[=\s]*)?$/;
const DockerEntrySchema = z.object({
  auth: z.string().regex(BASE64).nullish(),
  username: z.string().nullish(),
  password: z.string().nullish(),
});

/**
 * Reads the logins in a pull secret. As for the kubelet, one damaged entry makes the whole Secret unusable, and an
 * entry with no user, such as a credential helper's, is valid. A `problem` follows the Secret's name in a message.
 */
export function readLogins(dockerConfig: string): { logins: Record<string, string>; problem?: string } {
  const refused = (fault: string) => ({
    logins: {},
    problem: `${fault}; "kubectl create secret docker-registry" makes a valid one`,
  });
  const auths = parseJson(DockerConfigSchema, dockerConfig.replace(/^\ufeff/, ''))?.auths;
  if (!auths) return refused('has a .dockerconfigjson that is not valid JSON, or has no "auths" object');
  const logins = new Map<string, string>();
  for (const [place, entry] of Object.entries(auths)) {
    const name = place.toLowerCase().replace(/^https?:\/\/|(\/v[12])?\/?$/g, '');
    const login = decodeLogin(entry);
    // A login may have been pasted into the registry's URL.
    const shown = name.replace(/^.*@/s, '');
    if (!login) return refused(`has a damaged entry for registry ${shown}: "auth" must be the base64 of user:password`);
    if (login.length > 0) logins.set(name.replace(/^index\.docker\.io$/, 'docker.io'), login.toString('base64'));
  }
  return { logins: Object.fromEntries(logins) };
}

/** Returns an entry's `user:password`. That is empty if the entry has no login, and `undefined` if it is damaged. */
function decodeLogin(entry: unknown): Buffer | undefined {
  const { data } = DockerEntrySchema.safeParse(entry);
  if (!data?.auth) return data && Buffer.from(data.username ? `${data.username}:${data.password ?? ''}` : '');
  const login = Buffer.from(data.auth, 'base64');
  return login.includes(':') ? login : undefined;
}
