import { z } from 'zod';
import { call } from '../engine/connection.ts';
import { useEngine } from '../engine/store.ts';
import { NEW_TASK, useView } from './view.ts';

const VERSION = 1;
const SAVE_DELAY_MS = 250;

const Lasting = z.object({
  task: z.string().nullable(),
  drafts: z.record(z.string(), z.string()),
  newFolders: z.array(z.object({ path: z.string(), readOnly: z.boolean() })),
  sizes: z.record(z.string(), z.number().optional()),
  sidebarHidden: z.boolean(),
  theme: z.enum(['system', 'light', 'dark']),
});

let saved = '';
let timer: number | undefined;
/** False until the engine's copy has been seen, and for good if a newer version wrote it. */
let maySave = false;

function save(): void {
  timer = undefined;
  const tasks = useEngine.getState().overview.value?.tasks;
  if (!maySave || !tasks) return;
  const lasting = Lasting.parse(useView.getState());
  const keys = new Set([NEW_TASK, ...tasks.map(({ id }) => id)]);
  const drafts = Object.fromEntries(Object.entries(lasting.drafts).filter(([key, text]) => text && keys.has(key)));
  const view = JSON.stringify({ version: VERSION, ...lasting, drafts });
  if (view === saved) return;
  saved = view;
  call('view/save', { view }).catch(() => {
    saved = '';
  });
}

async function restore(): Promise<void> {
  try {
    const stored = JSON.parse((await call('view/read', {})).view || '{}');
    maySave = !(stored.version > VERSION);
    // After a reload the window's own copy is the newer one.
    if (maySave && !useView.getState().restored) useView.setState(Lasting.safeParse(stored).data ?? {});
  } finally {
    useView.setState({ restored: true });
  }
}

/** Keeps drafts and the layout in the engine, since a browser's own storage goes with the port of one `serve`. */
export function keepView(): void {
  useEngine.subscribe(({ peer }, before) => {
    if (peer && peer !== before.peer) restore().catch(() => {});
  });
  useView.subscribe(() => {
    if (timer === undefined) timer = window.setTimeout(save, SAVE_DELAY_MS);
  });
  window.addEventListener('pagehide', save);
}
