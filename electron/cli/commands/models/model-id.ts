import { Failure } from '../../../protocol/failure.ts';
import { getModelName, getProvider, Provider } from '../../../protocol/models.ts';

export function parseModelId(model: string | null): { provider: Provider; name: string } {
  const provider = getProvider(model);
  if (!model || !provider)
    throw new Failure('usage', `Name a model as PROVIDER/NAME. The providers are ${Provider.options.join(', ')}.`);
  return { provider, name: getModelName(model) };
}
