import type { ReactElement } from 'react';
import type { AcceleratorChoice } from '../../electron/protocol/settings.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { ErrorNote } from '../ui/Callout.tsx';
import { SelectField } from '../ui/Field.tsx';

const LABELS: Record<AcceleratorChoice, string> = {
  auto: 'Automatic: test the hardware first',
  kvm: 'Hardware (KVM)',
  vz: "Hardware (Apple's Virtualization)",
  hvf: 'Hardware (QEMU with HVF)',
  whpx: 'Hardware (Windows Hypervisor Platform)',
  tcg: 'Software emulation: slower, and a weaker boundary',
};

export function AcceleratorField({ onChosen }: { onChosen(): void }): ReactElement | null {
  const { data, error, reload } = useQuery('sandbox/accelerator', {});
  const saving = useMutation();
  if (!data) return <ErrorNote error={error} />;

  async function choose(accelerator: string): Promise<void> {
    await call('sandbox/accelerator', { choose: accelerator });
    reload();
    onChosen();
  }

  return (
    <section className="panel padded stack" aria-label="Acceleration">
      <SelectField<string>
        label="Accelerator"
        value={data.accelerator}
        disabled={data.fromVariable}
        options={Object.fromEntries(data.choices.map((choice) => [choice, LABELS[choice]]))}
        onChange={(value) => saving.run(() => choose(value))}
      />
      <p className="small muted">
        {data.fromVariable
          ? 'The variable GUESTHOUSE_ACCELERATOR has chosen this. To choose here, start Guesthouse without it.'
          : "Choose emulation if sandboxes hang or fail as they start. Your own choice is used without a test, from each sandbox's next start."}
      </p>
      <ErrorNote error={saving.error} />
    </section>
  );
}
