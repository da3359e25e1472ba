// What every infrastructure provider does, around the steps that are its own.

import type { ApiResource } from '../../../clients/kube/resources.js';
import type { Controller } from '../../controllers/loop.js';
import { apiGroupName } from '../kinds.js';
import type { NodeIdentity } from '../linux-node.js';
import type { Machine, PoolObject, ProviderObject } from '../objects.js';
import { condition, legacyConditions } from './status.js';
import { isDeleting, type World } from './world.js';

export interface Problem {
  reason: string;
  message: string;
  /** No later attempt will succeed. */
  terminal?: boolean;
}

export interface Order {
  node: NodeIdentity;
  /** Further fields for the object's spec. */
  spec?: object;
  /** The reason why the server runs but never joins. */
  joinProblem?: Problem;
}

export interface Provider<T extends ProviderObject> {
  kind: ApiResource<T>;
  alsoOn?: ApiResource<PoolObject>[];
  order(object: T, machine: Machine): Promise<Order | Problem> | Order;
  /** Frees what was reserved for the server. Throws if the server cannot be deleted yet. */
  free?(object: T): Promise<void>;
}

export function providerController<T extends ProviderObject>(world: World, provider: Provider<T>): Controller<T> {
  const { kind, alsoOn = [] } = provider;
  const finalizer = `${kind.kind.toLowerCase()}.${apiGroupName(kind)}`;
  const report = async (object: T, fields: object, problem: Problem | undefined) => {
    const own = ['Ready', 'MachineReady'].map((type) => condition(type, !problem, problem?.reason, problem?.message));
    const failure = problem?.terminal && { failureReason: problem.reason, failureMessage: problem.message };
    await world.setStatus(object, { ...fields, ...failure, conditions: legacyConditions(object.status, own) });
  };
  return {
    name: kind.kind,
    of: world.everywhere(kind),
    alsoOn: [world.kinds.machines, world.kinds.clusters, ...alsoOn].map((other) => world.everywhere<PoolObject>(other)),
    async reconcile(found, lookAgainIn) {
      const { uid } = found.metadata;
      if (isDeleting(found)) {
        await provider.free?.(found);
        await world.servers.destroy(uid);
        return world.release(found, finalizer);
      }
      const machine = !found.status?.ready && (await world.activeMachine(found));
      if (!machine || !machine.spec.bootstrap.dataSecretName) return;
      const object = await world.hold(found, finalizer);
      const order = await provider.order(object, machine);
      if ('reason' in order) return report(object, { ready: false, instanceState: order.terminal && 'ERROR' }, order);

      const waitMs = world.servers.build(uid);
      if (waitMs > 0) {
        lookAgainIn(waitMs);
        const building = { reason: 'InstanceBuilding', message: 'The server is being built' };
        return report(object, { ready: false, instanceState: 'BUILD' }, building);
      }
      const { name, address, providerID } = order.node;
      const built = await world.update(object, { spec: { ...object.spec, ...order.spec, providerID } });
      const addresses = [
        { type: 'InternalIP', address },
        { type: 'Hostname', address: name },
      ];
      if (!order.joinProblem) world.servers.join(uid, order.node);
      await report(built, { ready: true, instanceState: 'ACTIVE', addresses }, order.joinProblem);
    },
  };
}

/** A provider with no settings, whose machines run whatever version is asked. */
export function plainProvider({ kinds }: World): Provider<ProviderObject> {
  const numbers = new Map<string, number>();
  return {
    kind: kinds.plainMachines,
    order({ metadata: { name } }, { spec: { version = '' } }) {
      const number = numbers.get(name) ?? numbers.size + 1;
      numbers.set(name, number);
      return {
        node: { name, version, address: `10.250.${number >> 8}.${number & 255}`, providerID: `plain://${name}` },
      };
    },
  };
}
