import type { WireFormat } from '../../../../protocol/agents.ts';

/** How a program in the sandbox reaches the task's model. Nothing here is of any use outside that sandbox. */
export interface ModelRoute {
  /** An origin on the sandbox's loopback. The paths below it are the provider's own, such as /v1/messages. */
  origin: string;
  /** Stands in for the API key. */
  token: string;
  /** The format that the agent is to speak. */
  format: WireFormat;
  /** The model's name, without its provider. */
  model: string;
  /** In tokens. */
  contextSize: number;
}
