import { type ReactElement, useState } from 'react';
import { formatBytes, plural } from '../../electron/protocol/format.ts';
import type { SandboxSize } from '../../electron/protocol/settings.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { ErrorNote } from '../ui/Callout.tsx';
import { SelectField } from '../ui/Field.tsx';
import { AcceleratorField } from './AcceleratorField.tsx';
import { MachineCheck } from './MachineCheck.tsx';
import { SettingsPane } from './SettingsPane.tsx';

const STEPS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64];

function buildSizeOptions(
  unit: number,
  most: number,
  now: number,
  words: (value: number) => string,
): Record<string, string> {
  const values = [now, ...STEPS.map((step) => step * unit).filter((value) => value <= most)];
  return Object.fromEntries(values.map((value) => [value, words(value)]));
}

export function SandboxSettings(): ReactElement {
  const { data, error, reload } = useQuery('sandbox/size', {});
  // This counter is the key of `MachineCheck`, so that choosing an accelerator checks the computer again.
  const [accelerators, setAccelerators] = useState(0);
  const saving = useMutation();
  const save = (size: SandboxSize): void => saving.run(() => call('sandbox/size', { size }).then(reload));
  return (
    <SettingsPane
      title="Sandbox"
      about="Unless you choose another isolation, each task has a virtual machine of its own, with copies of its folders and no network card."
    >
      <ul className="plain-list panel choices">
        <MachineCheck key={accelerators} withReport />
      </ul>
      <AcceleratorField onChosen={() => setAccelerators(accelerators + 1)} />
      {data && (
        <section className="panel padded stack" aria-label="Size">
          <div className="form-row">
            <SelectField
              label="Memory"
              value={String(data.size.memoryMb)}
              options={buildSizeOptions(1024, data.most.memoryMb, data.size.memoryMb, (mb) =>
                formatBytes(mb * 1024 * 1024),
              )}
              onChange={(value) => save({ ...data.size, memoryMb: Number(value) })}
            />
            <SelectField
              label="Processors"
              value={String(data.size.cpus)}
              options={buildSizeOptions(1, data.most.cpus, data.size.cpus, String)}
              onChange={(value) => save({ ...data.size, cpus: Number(value) })}
            />
          </div>
          <p className="small muted" role="status">
            At this size, {plural(data.atOnce, 'sandbox', 'sandboxes')} can run at once, and further tasks wait. A
            sandbox takes a new size at its next start. An emulated one always has one processor.
          </p>
        </section>
      )}
      <ErrorNote error={saving.error ?? error} />
    </SettingsPane>
  );
}
