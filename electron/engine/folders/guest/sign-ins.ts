import * as z from 'zod';
import { isVendorAgent } from '../../../protocol/agents.ts';
import { Failure } from '../../../protocol/failure.ts';
import { getTaskPaths } from '../../sandbox/layout.ts';
import type { Database } from '../../store/database.ts';
import { findTask, getSandboxUse, markSignedIn } from '../../store/tables/tasks.ts';
import { GuestRefusalError } from './channel.ts';
import { EmptyReply, type FileService } from './file-service.ts';

// The token of an agent's sign-in must not reach this computer. So it is the guest that finds tokens and holds back
// what contains one (vm-images/guest/files/sign_ins.py), and the engine only learns that there is one.

export const HOLDS_TOKEN = "Holds the token of an agent's sign-in, which never leaves the sandbox";

interface SignInContext {
  home: string;
  /** The guest searches as if it had found a sign-in. */
  isExpected: boolean;
  /** The guest also tries likely names, since it does not know this agent's file. */
  isCustom: boolean;
}

/** What the guest needs to know of a task to search for tokens. */
export function getSignInContext(db: Database, task: string): SignInContext {
  const agent = findTask(db, task)?.agent;
  return {
    home: getTaskPaths(db, task).home,
    isExpected: mayHoldSignIn(db, task),
    isCustom: !!agent && !isVendorAgent(agent.name),
  };
}

/** Whether the task's present disk may hold a token. An agent may keep one where the guest does not look. */
export function mayHoldSignIn(db: Database, task: string): boolean {
  const { isSignedIn, isUsed } = getSandboxUse(db, task);
  return isSignedIn || (isUsed && findTask(db, task)?.agent?.subscription === true);
}

/** Asks the guest whether it has had a sign-in, and records it. With `thorough`, it looks outside the usual places too. */
export async function detectSignIn(
  db: Database,
  task: string,
  files: FileService,
  { thorough = false, signal }: { thorough?: boolean; signal?: AbortSignal },
): Promise<void> {
  const request = { operation: 'detectSignIn', signIn: getSignInContext(db, task), thorough };
  if ((await files.request(request, z.object({ signedIn: z.boolean() }), signal)).signedIn) markSignedIn(db, task);
}

/** Like `mayHoldSignIn`, but also asks the guest, since a sign-in may be newer than the last collection. */
export async function checkForSignIn(db: Database, task: string, getFiles: () => FileService): Promise<boolean> {
  try {
    if (!mayHoldSignIn(db, task)) await detectSignIn(db, task, getFiles(), {});
    return mayHoldSignIn(db, task);
  } catch {
    // A guest that cannot tell may have one.
    return true;
  }
}

/** Throws if a file of the sandbox holds a token, or cannot be searched for one. */
export async function checkHoldsNoToken(db: Database, task: string, files: FileService, path: string): Promise<void> {
  const request = { operation: 'searchForToken', signIn: getSignInContext(db, task), path };
  const { found } = await files.request(request, z.object({ found: z.boolean() })).catch((error) => {
    throw error instanceof GuestRefusalError ? new Failure('file_refused', `${path}: ${error.message}.`) : error;
  });
  if (found) throw new Failure('file_refused', `${path}: ${HOLDS_TOKEN}.`);
}

/** Deletes the vendors' sign-in files, which may hold an API key even where there is no token. */
export async function removeSignInFiles(
  db: Database,
  task: string,
  files: FileService,
  signal: AbortSignal,
): Promise<void> {
  await files.request({ operation: 'removeSignInFiles', signIn: getSignInContext(db, task) }, EmptyReply, signal);
}
