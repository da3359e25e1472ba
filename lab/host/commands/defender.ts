import { cimError, instance } from '../cim.js';
import type { Cmdlet, Invocation } from '../cmdlet.js';
import type { System } from '../system.js';
import { sameText } from '../text.js';
import { strings, type Value } from '../values.js';

const module = { name: 'Defender', isPresent: ({ profile }: System) => profile.defender !== 'absent' };
const KINDS = ['ExclusionPath', 'ExclusionProcess', 'ExclusionExtension'] as const;

function demandService({ services }: System): void {
  if (services.find('WinDefend')?.state === 'Running') return;
  throw cimError('0x800106ba', 'NotSpecified', [
    'Operation failed with the following error: 0x800106ba.',
    'Fehler beim Vorgang: 0x800106ba.',
  ]);
}

function listExclusions(system: System, kind: (typeof KINDS)[number]): Value {
  if (!system.profile.administrator) return strings(['N/A: Must be an administrator to view exclusions']);
  return system.exclusions[kind].length > 0 ? strings(system.exclusions[kind].toSorted()) : null;
}

function preferenceCmdlet(verb: 'Add' | 'Remove'): Cmdlet {
  return {
    name: `${verb}-MpPreference`,
    module,
    parameters: { ...Object.fromEntries(KINDS.map((kind) => [kind, 'string[]'])), Force: 'switch' },
    run(call: Invocation) {
      const { exclusions, profile } = call.system;
      demandService(call.system);
      if (!profile.administrator) {
        throw cimError('0xc0000142', 'NotSpecified', [
          "You don't have enough permissions to perform the requested operation.",
          'Sie verfügen nicht über ausreichende Berechtigungen für den angeforderten Vorgang.',
        ]);
      }
      for (const kind of KINDS) {
        const given = call.list(kind);
        const others = exclusions[kind].filter((known) => !given.some((entry) => sameText(entry, known)));
        exclusions[kind] = verb === 'Add' ? [...others, ...new Set(given)] : others;
      }
    },
  };
}

export const DEFENDER_CMDLETS: Cmdlet[] = [
  {
    name: 'Get-MpPreference',
    module,
    parameters: {},
    run(call) {
      demandService(call.system);
      const exclusions = Object.fromEntries(KINDS.map((kind) => [kind, listExclusions(call.system, kind)]));
      call.output(instance({ ...exclusions, DisableRealtimeMonitoring: false }));
    },
  },
  {
    name: 'Get-MpComputerStatus',
    module,
    parameters: {},
    run(call) {
      demandService(call.system);
      call.output(
        instance({
          AMServiceEnabled: true,
          AntivirusEnabled: true,
          RealTimeProtectionEnabled: true,
          AMRunningMode: 'Normal',
        }),
      );
    },
  },
  preferenceCmdlet('Add'),
  preferenceCmdlet('Remove'),
];
