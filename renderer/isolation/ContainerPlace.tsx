import { type ReactElement, useState } from 'react';
import {
  type ContainerRuntime,
  MAX_CONTAINER_MEMORY_MB,
  MIN_CONTAINER_MEMORY_MB,
  type ProjectContainers,
  type ProjectSelector,
  RUNTIME_LABELS,
} from '../../electron/protocol/containers.ts';
import { call } from '../engine/connection.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { SelectField, TextField } from '../ui/Field.tsx';

const MB_PER_GB = 1024;
const SHORT_DIGEST_LENGTH = 'sha256:'.length + 12;

interface FormProps {
  selector: ProjectSelector;
  saved: ProjectContainers;
  onSaved(): void;
  onClose(): void;
}

/** A new task whose folders are still to be chosen belongs to no project yet. */
function isFolderless({ folders }: ProjectSelector): boolean {
  return folders?.length === 0;
}

function parseMemory(text: string): number | null {
  if (!text.trim()) return null;
  const megabytes = Math.round(Number(text.replace(',', '.').replace(/\s*gb?\s*$/i, '')) * MB_PER_GB);
  if (megabytes >= MIN_CONTAINER_MEMORY_MB && megabytes <= MAX_CONTAINER_MEMORY_MB) return megabytes;
  throw new Error(`The memory is a number of gigabytes, from ${MIN_CONTAINER_MEMORY_MB / MB_PER_GB} up.`);
}

function ContainerForm({ selector, saved, onSaved, onClose }: FormProps): ReactElement {
  const [runtime, setRuntime] = useState<ContainerRuntime | ''>(saved.runtime ?? '');
  const [machine, setMachine] = useState(saved.machine ?? '');
  const [image, setImage] = useState(saved.image ?? '');
  const [pinsAgain, setPinsAgain] = useState(false);
  const [memory, setMemory] = useState(saved.memoryMb === null ? '' : String(saved.memoryMb / MB_PER_GB));
  const isSameImage = (image.trim() || null) === saved.image;

  async function save(): Promise<void> {
    const settings = {
      ...{ runtime: runtime || null, machine: machine.trim() || null, memoryMb: parseMemory(memory) },
      // Naming an image pins it anew, which a change of the memory must not do.
      ...((!isSameImage || pinsAgain) && { image: image.trim() || null }),
    };
    await call('container/configure', { ...selector, settings });
    onSaved();
  }

  return (
    <ConfirmDialog
      title={isFolderless(selector) ? 'Containers of tasks with no folder' : "This project's containers"}
      verb="Check and save"
      variant="primary"
      onConfirm={save}
      onClose={onClose}
    >
      <TextField
        label="Machine"
        placeholder="This computer"
        hint="The name of a Docker context or a Podman connection. That machine's owner can read all that a sandbox has: the copies of your folders, and any secret that you have let in. Your other keys, your decisions and undo stay here."
        value={machine}
        onChange={setMachine}
      />
      <TextField
        label="Image"
        placeholder="Guesthouse's own"
        hint="An image that the machine has already, with Python 3.9 and bash. It is pinned to its digest, and nothing is pulled."
        value={image}
        onChange={setImage}
      />
      {isSameImage && saved.digest && (
        <label className="row small">
          <input type="checkbox" checked={pinsAgain} onChange={(event) => setPinsAgain(event.target.checked)} />
          Pin what has this name now, in place of {saved.digest.slice(0, SHORT_DIGEST_LENGTH)}
        </label>
      )}
      <div className="form-row">
        <SelectField<ContainerRuntime | ''>
          label="Runtime"
          value={runtime}
          options={{ '': 'Whichever works', ...RUNTIME_LABELS }}
          onChange={setRuntime}
        />
        <TextField
          label="Memory in GB"
          placeholder="As a virtual machine"
          inputMode="decimal"
          value={memory}
          onChange={setMemory}
        />
      </div>
      <p className="small muted">A sandbox that exists keeps its machine and its image until you reset it.</p>
    </ConfirmDialog>
  );
}

/** Says where a project's new containers run and from what image, and lets the user change that. */
export function ContainerPlace({
  selector,
  onChanged,
}: {
  selector: ProjectSelector;
  onChanged?(): void;
}): ReactElement {
  const { data, error, reload } = useQuery('container/read', selector);
  const [isEditing, setIsEditing] = useState(false);
  if (!data) return <ErrorNote error={error} />;
  const place = data.machine === null ? 'this computer' : `“${data.machine}”`;
  return (
    <div className="row small">
      <p className="grow muted">
        {isFolderless(selector) ? 'New containers of tasks with no folder' : "This project's new containers"} run on{' '}
        {place}, from {data.image ?? "Guesthouse's own image"}.
      </p>
      <Button variant="quiet" className="small" onClick={() => setIsEditing(true)}>
        Machine and image…
      </Button>
      {isEditing && (
        <ContainerForm
          selector={selector}
          saved={data}
          onSaved={onChanged ?? reload}
          onClose={() => setIsEditing(false)}
        />
      )}
    </div>
  );
}
