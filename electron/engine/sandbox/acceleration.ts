import { AcceleratorChoice } from '../../protocol/desk.ts';
import { Failure } from '../../protocol/failure.ts';
import type { Database } from '../store/database.ts';

const HARDWARE: Partial<Record<NodeJS.Platform, AcceleratorChoice[]>> = {
  linux: ['kvm'],
  darwin: ['vz', 'hvf'],
  win32: ['whpx'],
};

export function acceleratorChoices(platform: NodeJS.Platform = process.platform): AcceleratorChoice[] {
  return ['auto', ...(HARDWARE[platform] ?? []), 'tcg'];
}

/** Parses a choice as a person typed it. `source` names where the text came from, for the error message. */
export function parseAccelerator(text: string, source: string, platform = process.platform): AcceleratorChoice {
  const name = text.trim().toLowerCase();
  const choices = acceleratorChoices(platform);
  const choice = choices.find((each) => each === (name === 'emulation' ? 'tcg' : name));
  if (choice) return choice;
  throw new Failure(
    'usage',
    `${source} must be one of ${choices.join(', ')} (which is emulation) on this system, and is ${JSON.stringify(text)}.`,
  );
}

/** Reads GUESTHOUSE_ACCELERATOR, which overrides the saved setting. */
export function acceleratorVariable(): AcceleratorChoice | null {
  const text = process.env.GUESTHOUSE_ACCELERATOR;
  return text ? parseAccelerator(text, 'GUESTHOUSE_ACCELERATOR') : null;
}

/** Falls back to "auto", since a data folder may have moved from a system that has other accelerators. */
export function acceleratorSetting(stored: string | null): AcceleratorChoice {
  const choice = AcceleratorChoice.safeParse(stored).data;
  return choice && acceleratorChoices().includes(choice) ? choice : 'auto';
}

export function saveAccelerator(db: Database, text: string): void {
  db.saveSetting('accelerator', parseAccelerator(text, 'The accelerator'));
}
