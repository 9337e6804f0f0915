import type { ReactElement } from 'react';
import type { Repository } from '../../../electron/protocol/git.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { TextInputDialog } from '../../ui/TextInputDialog.tsx';
import { UntrustedLine } from '../../ui/UntrustedText.tsx';

interface Props {
  repository: Repository;
  /** The sandbox branch to take. If this is undefined, the one that is checked out there is taken. */
  from: string | undefined;
  onTake(name: string | undefined): Promise<unknown>;
  onClose(): void;
}

export function TakeBranchDialog({
  repository: { folder, branch, suggestedName },
  from,
  onTake,
  onClose,
}: Props): ReactElement {
  const needsName = branch !== null && from === undefined;
  const named = from === undefined ? escapeLine(suggestedName) : 'after that branch';

  function answer(text: string): Promise<unknown> {
    const name = text.trim() || undefined;
    return needsName && !name ? Promise.reject(new Error('Give the new branch a name.')) : onTake(name);
  }

  return (
    <TextInputDialog
      title="Take as a branch"
      verb="Make the branch"
      label={needsName ? 'Branch name' : 'Branch name (optional)'}
      hint={
        needsName
          ? `${escapeLine(branch.name)} stays as it is, and the new one becomes the task's branch.`
          : `Left empty, it is named ${named}.`
      }
      onAnswer={answer}
      onClose={onClose}
    >
      <p>
        {from === undefined ? (
          "The task's commits, and a last one for what it has not committed,"
        ) : (
          <>
            The task's commits on <UntrustedLine text={from} />
          </>
        )}{' '}
        become a branch in <UntrustedLine text={folder} />, in your name. Your uncommitted edits stay off it. Your files
        and the branch that you are on stay as they are.
      </p>
    </TextInputDialog>
  );
}
