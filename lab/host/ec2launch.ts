// EC2Launch v2, the agent of AWS's Windows images.
import semver from 'semver';
import type { Installation } from './installation.js';
import { mainAdapter, type NetworkHost } from './network/adapters.js';
import { METADATA_ADDRESS, ON_LINK, type RouteStore, type RouteTable } from './network/routes.js';
import { text } from './registry.js';

export const EC2LAUNCH_EXE = 'C:\\Program Files\\Amazon\\EC2Launch\\EC2Launch.exe';
const UNINSTALL_KEY = 'HKLM\\SOFTWARE\\Microsoft\\Windows\\CurrentVersion\\Uninstall';
const RESTORES_ROUTE_FROM = '2.0.2107';

interface Ec2Host extends Installation, NetworkHost {
  readonly routes: RouteTable;
  readonly uuid: string;
}

export function addMetadataRoute(system: Ec2Host, stores: RouteStore[]): void {
  const index = mainAdapter(system)?.index;
  if (index) system.routes.add({ prefix: `${METADATA_ADDRESS}/32`, nextHop: ON_LINK, index, metric: 15 }, stores);
}

export function bootEc2Launch(system: Ec2Host, isFirstBoot: boolean): void {
  const { cloud, ec2LaunchVersion } = system.profile;
  if (cloud?.platform !== 'aws') return;
  if (isFirstBoot || semver.gte(ec2LaunchVersion, RESTORES_ROUTE_FROM)) addMetadataRoute(system, ['ActiveStore']);
  if (!isFirstBoot) return;
  system.machine.writeFile(EC2LAUNCH_EXE, 'MZ EC2Launch.exe');
  system.registry.create(`${UNINSTALL_KEY}\\{${system.uuid}}`, {
    DisplayName: text('Amazon EC2Launch'),
    DisplayVersion: text(`${ec2LaunchVersion}.0`),
    Publisher: text('Amazon Web Services'),
  });
}
