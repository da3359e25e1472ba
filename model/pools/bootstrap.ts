// A template's spec in a form that is the same whichever release of Cluster API stored it.

import { mergeJson } from '../util/json.js';
import { listAt, nested, recordAt, textAt, valueAt, type Json, type Manifest } from './fields.js';

const CONFIG = 'template.spec';
const REGISTRATIONS = ['init', 'join'].map((step) => `${CONFIG}.${step}Configuration.nodeRegistration`);
const EXEC = `${CONFIG}.joinConfiguration.discovery.file.kubeConfig.user.exec`;

const withDefault = (spec: Json, field: string, value: string) =>
  textAt(spec, field) ? spec : mergeJson(spec, nested(field, value));

/** Of two arguments with one name the last counts, so those keep their order. */
function withSortedArguments(spec: Json, registration: string): Json {
  const field = `${registration}.kubeletExtraArgs`;
  const nameOf = (argument: unknown) => textAt(argument, 'name') ?? '';
  const sorted = listAt(spec, field).toSorted((a, b) => nameOf(a).localeCompare(nameOf(b)));
  return sorted.length > 0 ? mergeJson(spec, nested(field, sorted)) : spec;
}

/** Up to v1.10 a webhook stored kubeadm's defaults, and the conversion to v1beta2 sorts the kubelet's arguments. */
export function comparableSpec(template: Manifest): Json {
  let spec = recordAt(template, 'spec');
  if (template.kind !== 'KubeadmConfigTemplate') return spec;
  spec = withDefault(spec, `${CONFIG}.format`, 'cloud-config');
  if (valueAt(spec, EXEC)) spec = withDefault(spec, `${EXEC}.apiVersion`, 'client.authentication.k8s.io/v1');
  for (const registration of REGISTRATIONS)
    spec = withSortedArguments(withDefault(spec, `${registration}.imagePullPolicy`, 'IfNotPresent'), registration);
  return spec;
}
