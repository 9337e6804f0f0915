import type { CustomAgent } from '../../../../protocol/agents.ts';
import type { ModelRoute } from '../relay/route.ts';
import type { AgentProfile } from './profile.ts';

/** The variables that the provider's own SDK reads. */
function getSdkVariables({ format, origin, token }: ModelRoute): Record<string, string> {
  if (format === 'messages') return { ANTHROPIC_BASE_URL: origin, ANTHROPIC_API_KEY: token };
  if (format === 'gemini') return { GOOGLE_GEMINI_BASE_URL: origin, GEMINI_API_KEY: token };
  return { OPENAI_BASE_URL: `${origin}/v1`, OPENAI_API_KEY: token };
}

export function createCustomProfile({ command }: CustomAgent): AgentProfile {
  return {
    launch: ({ route }) => ({
      command,
      variables: route ? { ...getSdkVariables(route), GUESTHOUSE_MODEL_NAME: route.model } : {},
    }),
    historyPaths: [],
  };
}
