import { isVendorAgent, VENDOR_AGENTS, type WireFormat } from './agents.ts';
import { getProvider, Provider } from './models.ts';

/** The formats that each provider's servers speak, the surest first. Not every compatible server has all three. */
export const PROVIDER_FORMATS: Record<Provider, readonly WireFormat[]> = {
  anthropic: ['messages'],
  openai: ['responses', 'chat'],
  google: ['gemini'],
  compatible: ['chat', 'responses', 'messages'],
  local: ['chat', 'responses', 'messages'],
};

/** Returns the format in which an agent speaks to a provider's models, or undefined if they have none in common. */
export function chooseFormat(agent: string, provider: Provider): WireFormat | undefined {
  return PROVIDER_FORMATS[provider].find(
    (format) => !isVendorAgent(agent) || VENDOR_AGENTS[agent].formats.includes(format),
  );
}

/** Returns the providers whose models an agent can use. */
export function listProvidersOf(agent: string): Provider[] {
  return Provider.options.filter((provider) => chooseFormat(agent, provider));
}

/** Says why an agent cannot use a model, which is given as `provider/name`. Returns null if it can. */
export function findModelMismatch(agent: string, model: string): string | null {
  const provider = getProvider(model);
  if (!provider || !isVendorAgent(agent) || chooseFormat(agent, provider)) return null;
  const usable = listProvidersOf(agent).map((each) => `${each}/NAME`);
  const choices = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(usable);
  return `${VENDOR_AGENTS[agent].label} cannot speak to ${model}. It takes a model written as ${choices}.`;
}
