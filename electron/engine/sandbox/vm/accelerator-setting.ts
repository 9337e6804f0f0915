import { Failure } from '../../../protocol/failure.ts';
import { AcceleratorChoice } from '../../../protocol/settings.ts';
import type { Database } from '../../store/database.ts';

const HARDWARE_ACCELERATORS: Partial<Record<NodeJS.Platform, AcceleratorChoice[]>> = {
  linux: ['kvm'],
  darwin: ['vz', 'hvf'],
  win32: ['whpx'],
};

export function listAcceleratorChoices(platform: NodeJS.Platform = process.platform): AcceleratorChoice[] {
  return ['auto', ...(HARDWARE_ACCELERATORS[platform] ?? []), 'tcg'];
}

/** Parses a choice as a person typed it. `source` names where the text came from, for the error message. */
export function parseAccelerator(text: string, source: string, platform = process.platform): AcceleratorChoice {
  const name = text.trim().toLowerCase();
  const choices = listAcceleratorChoices(platform);
  const choice = choices.find((each) => each === (name === 'emulation' ? 'tcg' : name));
  if (choice) return choice;
  throw new Failure(
    'usage',
    `${source} must be one of ${choices.join(', ')} (which is emulation) on this system, and is ${JSON.stringify(text)}.`,
  );
}

/** Reads GUESTHOUSE_ACCELERATOR, which overrides the saved setting. */
export function readAcceleratorVariable(): AcceleratorChoice | null {
  const text = process.env.GUESTHOUSE_ACCELERATOR;
  return text ? parseAccelerator(text, 'GUESTHOUSE_ACCELERATOR') : null;
}

/** Falls back to "auto", since a data folder may have moved from a system that has other accelerators. */
export function parseStoredAccelerator(stored: string | null): AcceleratorChoice {
  const choice = AcceleratorChoice.safeParse(stored).data;
  return choice && listAcceleratorChoices().includes(choice) ? choice : 'auto';
}

export function saveAccelerator(db: Database, text: string): void {
  db.saveSetting('accelerator', parseAccelerator(text, 'The accelerator'));
}
