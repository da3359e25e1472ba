import type { Command } from 'commander';

const EXAMPLES = [
  'status --watch --temporal-ui https://temporal.example.com',
  'plan win-1',
  'check win-1 -o json',
  'logs win-1 --service kubelet --lines 200',
  'support-bundle win-1 --file bundle.tar.gz',
  'ui --context production',
  'validate windows-instances.yaml fleet.yaml',
  'provision 192.0.2.10 --username Administrator',
  'upgrade win-1 --ignore-pause',
  'drain win-1 --hold',
  'uncordon win-1',
  'reboot win-1 --ignore-window',
  'deconfigure win-1 --force',
  'replace winworker-abcde',
  'adopt --dry-run',
  'repin win-1',
  'host-setup --key ~/.ssh/casement.pub > setup.ps1',
  'selftest 192.0.2.10 --key ~/.ssh/casement',
  'release build --kubernetes v1.34.3 > release.yaml',
  'release import ./payload --url /mnt/payload > release.yaml',
  'rollout status -o json',
  'rollout pause',
  'rollout resume',
  'rollout approve',
  'rollout retry win-1',
  'rollout release-slot win-1',
  'rollout reboot',
  'pool status workers',
  'pool init workers --cluster-name prod --kubernetes-version v1.34.3 --image os-v1.34.3 --flavor c6.xlarge.2 --subnet workers --entry worker-1=192.0.2.11',
  'pool apply workers.yaml --dry-run',
  'pool scale workers --replicas 3 --entry worker-3=192.0.2.13',
  'pool upgrade workers --kubernetes-version v1.34.3 --image os-v1.34.3',
  'pool rollback workers',
  'pool pause workers',
  'pool resume workers',
  'pool cancel workers',
  'worker --cluster production --listen :9090',
  'bridge --cluster production',
  'lab up --hosts 2 --distribution openshift --platform aws',
  'lab down',
  'lab fault win-1 stop-service kubelet',
  'lab demo --once',
];

/** Adds an example to each command's help. A group of commands shows its first example. */
export function addExamples(command: Command, path = ''): void {
  const example = EXAMPLES.find((line) => `${line} `.startsWith(path));
  if (example) command.addHelpText('after', `\nExample:\n  casement ${example}`);
  for (const child of command.commands) addExamples(child, `${path}${child.name()} `);
}
