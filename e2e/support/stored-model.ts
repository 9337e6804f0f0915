import { KEY } from './model.ts';

/** Stores the mock as the model of new tasks, with its key, as a schedule needs. */
export function storeModel({ world, model }) {
  return world.call('model/save', { provider: 'compatible', name: 'mock', url: model.url, key: KEY });
}
