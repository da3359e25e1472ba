// What windows_exporter takes, from 0.29 to 0.31. Other versions are treated as the nearest of those.

import semver from 'semver';
import { words, type FlagSet } from '../flags.js';

/** Names by the range of versions that has them. */
type Table = Record<string, string>;

const COLLECTORS: Table = {
  '*': `ad adcs adfs cache container cpu cpu_info dfsr dhcp diskdrive dns exchange filetime fsrmquota hyperv iis license
    logical_disk memory mscluster msmq mssql net netframework nps os physical_disk printer process remote_fx
    scheduled_task service smb smbclient smtp system tcp terminal_services textfile thermalzone time vmware`,
  '<0.30': 'perfdata teradici_pcoip vmware_blast',
  '<0.31': 'cs logon',
  '>=0.30': 'pagefile performancecounter udp update',
  '>=0.31': 'gpu',
};

const DEFAULTS: Table = { '*': 'cpu memory logical_disk physical_disk net os service system', '<0.31': 'cs' };

const SWITCHES: Table = {
  '*': 'web.disable-exporter-metrics debug.enabled',
  '<0.30': 'collectors.print',
  '<0.31': 'config.file.insecure-skip-verify',
};

const VALUED: Table = {
  '*': `web.listen-address web.config.file telemetry.path collectors.enabled scrape.timeout-margin process.priority
    log.level log.format log.file`,
  '<0.30': 'telemetry.max-requests',
  '>=0.30': 'process.memory-limit',
  '>=0.31': `collector.container.enabled collector.container.containerd-state-dir collector.logical_disk.enabled
    collector.logical_disk.volume-exclude collector.logical_disk.volume-include collector.net.enabled
    collector.net.nic-exclude collector.net.nic-include collector.process.exclude collector.process.include
    collector.service.exclude collector.service.include collector.textfile.directories`,
  '>=0.31.3': 'collectors.disabled',
};

export function exporterFeatures(version: string): { flags: FlagSet; collectors: string[]; defaults: string[] } {
  const from = (table: Table) =>
    Object.entries(table).flatMap(([range, names]) => (semver.satisfies(version, range) ? words(names) : []));
  return {
    flags: { style: 'pflag', switches: from(SWITCHES), valued: from(VALUED) },
    collectors: from(COLLECTORS),
    defaults: from(DEFAULTS),
  };
}
