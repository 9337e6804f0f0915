import { Check, GitCommitHorizontal } from 'lucide-react';
import type { ReactElement } from 'react';
import { plural } from '../../../electron/protocol/format.ts';
import type { Commit, CommitList } from '../../../electron/protocol/git.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { Button } from '../../ui/Button.tsx';
import { Disclosure } from '../../ui/Disclosure.tsx';
import { UntrustedText } from '../../ui/UntrustedText.tsx';

/** A longer list starts collapsed, so that it does not push the changes out of sight. */
const MAX_EXPANDED = 5;

function CommitRow({ commit: { message, files, delivered } }: { commit: Commit }): ReactElement {
  const [subject = '', ...rest] = message.split('\n');
  const body = rest.join('\n').trim();
  return (
    <li>
      {delivered ? (
        <Check className="good" role="img" aria-label="On the branch" />
      ) : (
        <GitCommitHorizontal className="muted" />
      )}
      <div>
        <UntrustedText text={subject} />
        {body && (
          <div className="commit-body muted">
            <UntrustedText text={body} />
          </div>
        )}
      </div>
      <span className="muted">{plural(files, 'file')}</span>
    </li>
  );
}

interface Props {
  list: CommitList;
  /** The folder's name, or null when the task has only one folder. */
  folder: string | null;
  /** Takes these commits as a branch. It is given only for a branch that is not checked out in the sandbox. */
  onTake: (() => void) | null;
}

export function Commits({
  list: { submodule, branch, checkedOut, commits, more },
  folder,
  onTake,
}: Props): ReactElement {
  const place = [folder, submodule].filter(Boolean).join('/');
  const summary = `${plural(commits.length + more, 'commit')}${checkedOut ? '' : ` on the other branch ${branch}`}${place && ` in ${place}`}`;
  return (
    <Disclosure summary={escapeLine(summary)} startsOpen={checkedOut && commits.length <= MAX_EXPANDED}>
      <ul className="commits plain-list">
        {commits.map((commit) => (
          <CommitRow key={commit.id} commit={commit} />
        ))}
      </ul>
      {more > 0 && <p className="muted">And {plural(more, 'older commit')}.</p>}
      {onTake && (
        <div className="row wrap commits-aside">
          <span className="muted">These are not among the changes.</span>
          <Button className="small" onClick={onTake}>
            Take these as a branch…
          </Button>
        </div>
      )}
    </Disclosure>
  );
}
