import { MACHINE_SPEC } from '../../cluster-api/objects.js';
import type { Provider } from '../provider.js';
import { checkEntryChange, completeEntry, describeConfigPool, listEntries } from './config-pool.js';
import { imageWarnings, objectErrors, objectWarnings } from './rules.js';
import { CONFIG_POOL_KIND, HCS_API_VERSION, schemas, TEMPLATE_KIND } from './schemas.js';
import { starterFile } from './starter.js';
import { changeTemplate, describeTemplate, upgradeBootstrap } from './templates.js';

export const hcs: Provider = {
  title: 'Huawei Cloud Stack',
  apiVersion: HCS_API_VERSION,
  templateKind: TEMPLATE_KIND,
  configPoolKind: CONFIG_POOL_KIND,
  configPoolField: `${MACHINE_SPEC}.configPoolRef.name`,
  entriesField: 'spec.configs',
  passwordFields: [`${MACHINE_SPEC}.adminPassword`, 'spec.adminPassword'],
  schemas,
  starterFile,
  errors: objectErrors,
  warnings: objectWarnings,
  imageWarnings,
  describeTemplate,
  changeTemplate,
  upgradeBootstrap,
  listEntries,
  describeConfigPool,
  completeEntry,
  checkEntryChange,
};
