// Normalizes a template's spec, so that it compares equal whichever release of Cluster API stored it.

import { mergeJson } from '../../util/json.js';
import { listAt, nested, recordAt, textAt, valueAt, type Json, type Manifest } from '../fields.js';

const CONFIG = 'template.spec';
const REGISTRATIONS = ['init', 'join'].map((step) => `${CONFIG}.${step}Configuration.nodeRegistration`);
const EXEC = `${CONFIG}.joinConfiguration.discovery.file.kubeConfig.user.exec`;

const withDefault = (spec: Json, field: string, value: string) =>
  textAt(spec, field) ? spec : mergeJson(spec, nested(field, value));

/** Sorts the kubelet's arguments by name. Two with the same name keep their order, because the last one wins. */
function withSortedArguments(spec: Json, registration: string): Json {
  const field = `${registration}.kubeletExtraArgs`;
  const argumentName = (argument: unknown) => textAt(argument, 'name') ?? '';
  const sorted = listAt(spec, field).toSorted((a, b) => argumentName(a).localeCompare(argumentName(b)));
  return sorted.length > 0 ? mergeJson(spec, nested(field, sorted)) : spec;
}

/**
 * Returns the spec with kubeadm's defaults filled in and the kubelet's arguments sorted. Up to v1.10 a webhook stored
 * those defaults, and the conversion to v1beta2 sorts the arguments.
 */
export function comparableSpec(template: Manifest): Json {
  let spec = recordAt(template, 'spec');
  if (template.kind !== 'KubeadmConfigTemplate') return spec;
  spec = withDefault(spec, `${CONFIG}.format`, 'cloud-config');
  if (valueAt(spec, EXEC)) spec = withDefault(spec, `${EXEC}.apiVersion`, 'client.authentication.k8s.io/v1');
  for (const registration of REGISTRATIONS)
    spec = withSortedArguments(withDefault(spec, `${registration}.imagePullPolicy`, 'IfNotPresent'), registration);
  return spec;
}
