import { chooseFormat, listProvidersOf } from '../../electron/protocol/agent-models.ts';
import { getAgentLabel } from '../../electron/protocol/agents.ts';
import type { Provider } from '../../electron/protocol/models.ts';
import type { TaskAgent } from '../../electron/protocol/task.ts';

export const BUILT_IN_AGENT_LABEL = "Guesthouse's own agent";

const PROVIDER_PHRASES: Record<Provider, string> = {
  anthropic: 'Anthropic',
  openai: 'OpenAI',
  google: 'Google',
  compatible: 'a compatible server',
  local: 'this computer',
};

/** Says which models an agent can use, in the words of the model form. */
export function describeUsableModels(agent: string): string {
  const phrases = listProvidersOf(agent).map((provider) => PROVIDER_PHRASES[provider]);
  return `It takes a model from ${new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(phrases)}.`;
}

/** Says why an agent cannot use a provider's models. Returns null if it can. */
export function findProviderMismatch(agent: TaskAgent | null, provider: Provider | null | undefined): string | null {
  if (!agent || !provider || chooseFormat(agent.name, provider)) return null;
  const cause = `${getAgentLabel(agent.name)} cannot use a model from ${PROVIDER_PHRASES[provider]}.`;
  return `${cause} ${describeUsableModels(agent.name)}`;
}
