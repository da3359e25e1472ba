import { addMetadataRoute } from '../ec2launch.js';
import type { SystemProgram } from '../session.js';
import { crlf } from '../text.js';

export const ec2launch: SystemProgram = ({ system, process, output }) => {
  const command = process.args.join(' ');
  if (command === 'version') output.stdout(crlf([system.profile.ec2LaunchVersion]));
  else if (command === 'run-task add-routes') addMetadataRoute(system, ['ActiveStore']);
  else if (command === 'run-task add-routes --persistent') addMetadataRoute(system, ['ActiveStore', 'PersistentStore']);
  else {
    output.stderr(crlf([`The lab does not simulate this: EC2Launch.exe ${command}`]));
    return 1;
  }
  return 0;
};
