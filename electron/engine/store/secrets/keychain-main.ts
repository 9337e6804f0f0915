// A process for one call to the system's keychain. Such a call can block for ever, and only a process can be ended.
import { json } from 'node:stream/consumers';
import { getErrorMessage } from '../../../protocol/failure.ts';
import type { KeychainAnswer, KeychainCall } from './keychain.ts';
import { type KeychainEntry, openSplitEntry } from './split-entry.ts';

async function perform({ verb, account, value = '' }: KeychainCall): Promise<string | null> {
  const { AsyncEntry } = await import('@napi-rs/keyring');
  // By default the library falls back to the kernel's keyring, which a restart empties.
  const open = (name: string): KeychainEntry =>
    new AsyncEntry('Guesthouse', name, { linux: { store: 'secret-service' } });
  const entry = process.platform === 'win32' ? openSplitEntry(account, open) : open(account);
  if (verb === 'delete') return entry.deleteCredential().then(() => null);
  if (verb === 'write') await entry.setPassword(value);
  return (await entry.getPassword()) ?? null;
}

const answer = await perform((await json(process.stdin)) as KeychainCall).then(
  (value): KeychainAnswer => ({ value }),
  (error): KeychainAnswer => ({ code: String(error?.code), message: getErrorMessage(error) }),
);
process.stdout.write(JSON.stringify(answer), () => process.exit());
