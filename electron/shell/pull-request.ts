import { shell } from 'electron';
import { getErrorMessage } from '../protocol/failure.ts';
import { parseWebAddress } from '../protocol/text/links.ts';
import { requireRunningEngine } from './engine.ts';

/**
 * Opens the pull request page of a task's branch in the browser, and returns an error message or null. The URL comes
 * from the engine, so that the page cannot open one of its own choosing.
 */
export async function openPullRequest(task: unknown, folder: unknown): Promise<string | null> {
  try {
    const engine = await requireRunningEngine();
    const { repositories } = await engine.peer.call('changes/list', { task: String(task) }).finally(engine.close);
    const url = parseWebAddress(repositories.find((each) => each.folder === folder)?.branch?.pushed?.url ?? '');
    if (!url) return 'No page for a pull request is known for this branch.';
    await shell.openExternal(url.href);
    return null;
  } catch (error) {
    return getErrorMessage(error);
  }
}
