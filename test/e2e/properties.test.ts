import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import fc from 'fast-check';
import { buildPayload } from '../../clients/windows/inbox.js';
import { commandLine } from '../../model/desired-state/command-line.js';
import { PATHS } from '../../model/desired-state/paths.js';
import { liveChanges, planChanges } from '../../model/desired-state/plan.js';
import { directory, MANAGED_TAG, type HostResource, type Target } from '../../model/desired-state/resources.js';
import { fingerprint } from '../../model/util/hash.js';
import { MINUTES } from '../support/engine.js';
import { type DrivenHost } from '../support/lab-host.js';
import { anyText, LOOKALIKES, seeded } from '../support/properties.js';
import { useWindowsHosts } from '../support/windows-host.js';

const FOLDERS = ['C:\\k', 'C:\\k\\bin dir', 'C:\\data [1]'];
const FILES = ['C:\\k\\a.conf', "C:\\k\\bin dir\\it's $b.conf", 'C:\\data [1]\\ü.bin'];
const SERVICES = ['runtime', 'agent', 'helper'];
const RULES = ['Casement-one', 'Casement-two'];
const OPEN_TO_USERS = 'O:BAG:SYD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;BU)';

const programOf = (service: string) => `C:\\k\\bin dir\\${service}.exe`;

/** A command line ends at its first NUL, so no Windows program can be given one. */
const anyArgument = anyText.map((text) => text.replaceAll('\0', ''));

/** Some of the names, in order, each with random settings. */
const someOf = <T extends object>(names: string[], settings: fc.Arbitrary<T>) =>
  fc.subarray(names).chain((chosen) => fc.tuple(...chosen.map((name) => settings.map((rest) => ({ name, ...rest })))));

const specs = fc.record({
  protect: fc.subarray(FOLDERS),
  files: someOf(FILES, fc.record({ content: anyText, text: fc.boolean(), restarts: fc.subarray(SERVICES) })),
  services: someOf(
    SERVICES,
    fc.record({ args: fc.array(anyArgument, { maxLength: 2 }), needs: fc.subarray(SERVICES) }),
  ),
  rules: someOf(RULES, fc.record({ port: fc.integer({ min: 1, max: 65535 }) })),
  exclusions: fc.subarray(SERVICES.map(programOf)),
});

type Spec = typeof specs extends fc.Arbitrary<infer T> ? T : never;

function targetFor(spec: Spec) {
  const present = spec.services.map(({ name }) => name);
  const programs = present.map((name) => ({ name: programOf(name), content: 'daemon', text: false, restarts: [name] }));
  const files = [...programs, ...spec.files].map(({ name, content, text, restarts }) => ({
    // A target's text has Unix line endings.
    payload: buildPayload(name, Buffer.from(text ? content.replace(/\r+\n/g, '\n') : content)),
    settings: { text, restarts: restarts.filter((service) => present.includes(service)) },
  }));
  const resources: HostResource[] = [
    ...FOLDERS.map((name) => directory(name, { protect: spec.protect.includes(name) })),
    ...files.map(({ payload: { name, sha256 }, settings }): HostResource => {
      return { kind: 'file', name, sha256, source: sha256, ...settings };
    }),
    ...spec.rules.map((rule): HostResource => ({ kind: 'firewallRule', ...rule })),
    ...spec.exclusions.map((name): HostResource => ({ kind: 'defenderExclusion', name })),
    ...spec.services.map(({ name, args, needs }, index): HostResource => ({
      kind: 'service',
      name,
      description: MANAGED_TAG,
      commandLine: commandLine([programOf(name), ...args]),
      dependsOn: present.slice(0, index).filter((earlier) => needs.includes(earlier)),
      programs: [programOf(name)],
      leftovers: [],
      logFile: 'C:\\k\\log',
    })),
  ];
  const target: Target = { fingerprint: fingerprint(spec), release: 'any', kubernetesVersion: 'v1.34.3', resources };
  return { target, payloads: files.map(({ payload }) => payload) };
}

/** What an administrator might do to one resource of each kind. */
const DRIFTS: Record<string, ((machine: DrivenHost, name: string) => unknown)[] | undefined> = {
  directory: [({ host }, name) => host.setAcl(name, OPEN_TO_USERS)],
  file: [
    ({ host }, name) => rmSync(host.machine.realPath(name), { force: true }),
    ({ write }, name) => write(name, 'edited'),
  ],
  service: [
    ({ host }, name) => host.stopService(name),
    ({ run }, name) => run(`sc.exe config ${name} start= disabled`),
    ({ run }, name) => run(`sc.exe config ${name} binPath= C:\\other.exe`),
    ({ host, run, service }, name) => service(name) && host.stopService(name).then(() => run(`sc.exe delete ${name}`)),
  ],
  firewallRule: [({ lines }, name) => lines(`Remove-NetFirewallRule -Name ${name} -ErrorAction SilentlyContinue`)],
  defenderExclusion: [({ lines }, name) => lines(`Remove-MpPreference -ExclusionProcess '${name}' -Force`)],
};

describe('properties of the PowerShell module, on a simulated Windows', function () {
  this.timeout(4 * MINUTES);
  const { start } = useWindowsHosts();

  it('leaves an empty plan after applying one, from any earlier target and any drift', async () => {
    const drifts = fc.array(fc.tuple(fc.nat(), fc.nat()), { minLength: 1, maxLength: 5 });
    const property = fc.asyncProperty(specs, fc.option(specs, { freq: 3 }), drifts, async (first, next, picks) => {
      const { windows, ...machine } = await start();
      async function converge({ target, payloads }: ReturnType<typeof targetFor>) {
        const live = liveChanges(planChanges(target, await windows.stage(target, payloads))).map(({ id }) => id);
        if (live.length > 0) await windows.apply(target, live);
        // The whole is applied only if the plan asks for more, as in a workflow.
        const rest = planChanges(target, await windows.stage(target, payloads));
        assert.deepEqual(
          rest.filter(({ id }) => live.includes(id)),
          [],
        );
        if (rest.length > 0) await windows.apply(target);
        await windows.commit(target);
        assert.deepEqual(planChanges(target, await windows.inspect()), []);
      }

      const before = targetFor(first);
      await converge(before);
      // A running program's file is locked, so nobody could have changed it.
      const exposed = before.target.resources.filter(({ kind, name }) => kind !== 'file' || FILES.includes(name));
      for (const [which, how] of picks) {
        const { kind, name } = exposed[which % exposed.length] as HostResource;
        const ways = DRIFTS[kind] ?? [];
        if (kind !== 'service' || machine.service(name)) await ways[how % ways.length]?.(machine, name);
      }
      const after = targetFor(next ?? first);
      await converge(after);
      for (const { name, content } of after.payloads) assert.deepEqual(machine.read(name), await content());
      const running = SERVICES.filter((name) => machine.service(name)?.state === 'Running');
      assert.deepEqual(
        running,
        (next ?? first).services.map(({ name }) => name),
      );
    });
    // Shrinking would take a host and several seconds for each try.
    await fc.assert(property, { ...seeded(12), endOnFailure: true });
  });

  for (const defaultShell of ['cmd', 'powershell']) {
    // Alone, so that each is a whole JSON string, which is when a reader takes it for a date or a number.
    const alone = LOOKALIKES.filter((text) => /Date|^2026|^\{|^\[|^null|^007/.test(text));

    it(`gives a program any arguments byte for byte, under ${defaultShell}`, async () => {
      const { windows, write, read } = await start({ defaultShell });
      write('C:\\records.exe', 'records');
      const lists = fc.oneof(fc.array(anyArgument, { maxLength: 3 }), fc.array(anyArgument, { minLength: 40 }));
      const property = fc.asyncProperty(lists, async (args) => {
        assert.equal((await windows.run('C:\\records.exe', args)).exitCode, 0);
        assert.deepEqual(JSON.parse(read('C:\\args.json').toString()), args);
      });
      await fc.assert(property, { ...seeded(alone.length + 12), examples: alone.map((text) => [[text]]) });
    });

    it(`writes any text to a file byte for byte, uploaded or inside a request, under ${defaultShell}`, async () => {
      const { windows, read } = await start({ defaultShell });
      const { target } = targetFor({ protect: [], files: [], services: [], rules: [], exclusions: [] });
      const long = fc.array(anyText, { minLength: 20 }).map((texts) => texts.join(''));
      const property = fc.asyncProperty(fc.oneof(anyText, long), async (text) => {
        await windows.ensureContent('C:\\uploaded', Buffer.from(text));
        await windows.bootstrap(target, text);
        assert.deepEqual(
          [read('C:\\uploaded'), read(PATHS.bootstrapKubeconfig)],
          [Buffer.from(text), Buffer.from(text)],
        );
      });
      await fc.assert(property, { ...seeded(alone.length + 6), examples: alone.map((text) => [text]) });
    });
  }
});
