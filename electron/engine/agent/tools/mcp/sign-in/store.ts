import type { SignInOptions } from '../../../../../protocol/mcp.ts';
import { getOrCreate } from '../../../../base/collections.ts';
import { getHostNetwork } from '../../../../network/upstream.ts';
import type { Secrets } from '../../../../store/secrets/secrets.ts';
import type { HostNetwork } from './addresses.ts';
import { ServerTokens } from './tokens.ts';

/** The options of the last sign-in. `issuer` is the only sign-in service to which their client may be presented. */
export interface RememberedOptions extends SignInOptions {
  issuer?: string;
}

function optionsName(revision: string): string {
  return `mcp-client/${revision}`;
}

/**
 * Keeps the sign-ins of remote servers in the keychain. Each belongs to one revision of a server's definition, so a
 * server with a new address never gets the tokens of the old one. The database holds nothing of them.
 */
export class SignInStore {
  readonly ownPorts: Set<number>;
  readonly #secrets: Secrets;
  readonly #tokens = new Map<string, ServerTokens>();

  constructor(secrets: Secrets, ownPorts: Set<number>) {
    this.#secrets = secrets;
    this.ownPorts = ownPorts;
  }

  getNetwork(): HostNetwork {
    return { ...getHostNetwork(), ownPorts: this.ownPorts };
  }

  getTokens(revision: string): ServerTokens {
    return getOrCreate(
      this.#tokens,
      revision,
      () => new ServerTokens(this.#secrets, revision, () => this.getNetwork()),
    );
  }

  async readOptions(revision: string): Promise<RememberedOptions | null> {
    return JSON.parse((await this.#secrets.get(optionsName(revision))) ?? 'null');
  }

  saveOptions(revision: string, options: RememberedOptions): Promise<void> {
    return this.#secrets.set(optionsName(revision), JSON.stringify(options));
  }

  async forget(revision: string): Promise<void> {
    await this.getTokens(revision).forget();
    await this.#secrets.set(optionsName(revision), '');
    this.#tokens.delete(revision);
  }
}
