import type { VendorAgentName } from '../../../../protocol/agents.ts';
import type { Sandbox } from '../../../sandbox/sandbox.ts';

export interface InstallListeners {
  signal: AbortSignal;
  onProgress(step: string): void;
  /** Adds a notice to the task's chat. */
  onNotice(text: string): void;
}

/** Installs each vendor agent once on this computer, and makes it available in sandboxes. */
export class AgentPrograms {
  isInstalled(_name: VendorAgentName): boolean {
    return false;
  }

  /** Installs the agent if need be. Returns the folder in the sandbox that holds its `node_modules`. */
  async provide(name: VendorAgentName, _sandbox: Sandbox, _listeners: InstallListeners): Promise<string> {
    return `/opt/agents/${name}`;
  }
}
