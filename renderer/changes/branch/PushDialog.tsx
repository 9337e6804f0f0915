import { type ReactElement, useState } from 'react';
import { plural } from '../../../electron/protocol/format.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { call } from '../../engine/connection.ts';
import { useQuery } from '../../engine/useQuery.ts';
import { Callout, ErrorNote } from '../../ui/Callout.tsx';
import { ConfirmDialog } from '../../ui/Dialog.tsx';
import { SelectField } from '../../ui/Field.tsx';
import { UntrustedLine } from '../../ui/UntrustedText.tsx';

interface Props {
  task: string;
  folder: string;
  branch: string;
  onClose(): void;
}

export function PushDialog({ task, folder, branch, onClose }: Props): ReactElement | null {
  const { data: targets, error } = useQuery('branch/targets', { task, folder });
  const [chosen, setChosen] = useState<string | null>(null);
  // The Push button must not appear before the dialog can say where the branch goes.
  if (!targets && !error) return null;
  const remotes = targets?.remotes ?? [];
  const remote = remotes.find(({ name }) => name === (chosen ?? targets?.usual)) ?? remotes[0];

  return (
    <ConfirmDialog
      title="Push the branch?"
      verb="Push"
      variant="primary"
      onConfirm={() => call('branch/push', { task, folder, remote: remote?.name })}
      onClose={onClose}
    >
      <ErrorNote error={error} />
      {targets && !remote && <p>This repository has no remote. Add one with “git remote add”, then push.</p>}
      {remote && (
        <p>
          <UntrustedLine text={branch} /> goes to <UntrustedLine text={remote.address} />, with your own git,
          credentials and hooks. Guesthouse cannot take a push back.
        </p>
      )}
      {remote && remotes.length > 1 && (
        <SelectField
          label="Remote"
          value={remote.name}
          options={Object.fromEntries(remotes.map(({ name }) => [name, escapeLine(name)]))}
          onChange={setChosen}
        />
      )}
      {remote && remote.ownCommits > 0 && (
        <Callout tone="warn">
          The branch rests on {plural(remote.ownCommits, 'commit')} of yours that <UntrustedLine text={remote.name} />{' '}
          does not have yet. {remote.ownCommits === 1 ? 'It is' : 'They are'} published too.
        </Callout>
      )}
      {targets?.submodules.map((path) => (
        <p key={path}>
          First the submodule <UntrustedLine text={path} /> pushes its branch of that name to its own remote.
        </p>
      ))}
    </ConfirmDialog>
  );
}
