// Huawei Cloud Stack (HCS).

import { MACHINE_SPEC } from '../../cluster-api/objects.js';
import type { Provider } from '../provider.js';
import * as configPool from './config-pool.js';
import * as rules from './rules.js';
import * as schemas from './schemas.js';
import { starterFile } from './starter.js';
import * as templates from './templates.js';

export const hcs: Provider = {
  title: 'Huawei Cloud Stack',
  apiVersion: schemas.HCS_API_VERSION,
  templateKind: schemas.TEMPLATE_KIND,
  configPoolKind: schemas.CONFIG_POOL_KIND,
  configPoolField: `${MACHINE_SPEC}.configPoolRef.name`,
  entriesField: 'spec.configs',
  passwordFields: [`${MACHINE_SPEC}.adminPassword`, 'spec.adminPassword'],
  schemas: {
    templateSpec: schemas.TemplateSpecSchema,
    configPoolSpec: schemas.ConfigPoolSpecSchema,
    entry: schemas.EntrySchema,
  },
  starterFile,
  templateErrors: rules.templateErrors,
  configPoolErrors: rules.configPoolErrors,
  templateWarnings: rules.volumeWarnings,
  configPoolWarnings: rules.configPoolWarnings,
  imageWarnings: rules.imageWarnings,
  bootstrapWarnings: rules.bootstrapWarnings,
  describeTemplate: templates.describeTemplate,
  changeTemplate: templates.changeTemplate,
  upgradeBootstrap: templates.upgradeBootstrap,
  entries: configPool.listEntries,
  freeEntries: configPool.freeEntries,
  withEntries: configPool.withEntries,
  completeEntry: configPool.completeEntry,
  entryChangeErrors: configPool.entryChangeErrors,
  hasPersistentDisks: configPool.hasPersistentDisks,
  diskErrors: configPool.diskErrors,
};
