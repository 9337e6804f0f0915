import '@xterm/xterm/css/xterm.css';
import { FitAddon } from '@xterm/addon-fit';
import { type ISearchOptions, SearchAddon } from '@xterm/addon-search';
import { Unicode11Addon } from '@xterm/addon-unicode11';
import { WebLinksAddon } from '@xterm/addon-web-links';
import { type ITheme, Terminal } from '@xterm/xterm';
import { PROCESS_LIMITS } from '../../electron/protocol/jobs-and-terminals.ts';
import { MAX_TERMINAL_SIZE } from '../../electron/protocol/processes.ts';
import { parseWebAddress } from '../../electron/protocol/text/links.ts';
import { toastOnFailure } from '../app/Toast.tsx';
import { findShortcut, sanitizePaste } from './shortcuts.ts';

export const MAX_MATCHES = 1000;

export interface Screen {
  terminal: Terminal;
  search: SearchAddon;
  dispose(): void;
}

interface ScreenHooks {
  onFind(): void;
  onLink(url: URL): void;
}

function readCssVariable(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

function readTheme(): ITheme {
  return {
    background: readCssVariable('--surface'),
    foreground: readCssVariable('--ink'),
    cursor: readCssVariable('--ink'),
    cursorAccent: readCssVariable('--surface'),
    selectionBackground: `${readCssVariable('--accent')}55`,
  };
}

export function searchOptions(caseSensitive: boolean): ISearchOptions {
  const [wash, strong] = [readCssVariable('--warn-wash'), readCssVariable('--warn')];
  const decorations = {
    matchBackground: wash,
    matchOverviewRuler: strong,
    activeMatchBorder: strong,
    activeMatchColorOverviewRuler: strong,
  };
  return { caseSensitive, decorations };
}

function installShortcuts(terminal: Terminal, { onFind }: ScreenHooks): void {
  terminal.attachCustomKeyEventHandler((event) => {
    const shortcut = findShortcut(event, navigator.platform, terminal.hasSelection());
    if (shortcut === null || shortcut === 'browser' || event.type !== 'keydown') return shortcut === null;
    event.preventDefault();
    if (shortcut === 'find') onFind();
    if (shortcut === 'selectAll') terminal.selectAll();
    if (shortcut === 'copy' && terminal.hasSelection()) {
      toastOnFailure(navigator.clipboard.writeText(terminal.getSelection()));
      // Where Ctrl+C copies, clearing the selection lets the next Ctrl+C interrupt the program.
      if (event.ctrlKey && !event.shiftKey) terminal.clearSelection();
    }
    return false;
  });
}

/** Creates an xterm that fills `element` and follows the system's theme. */
export function createScreen(element: HTMLElement, hooks: ScreenHooks): Screen {
  const links = {
    activate(event: MouseEvent, text: string): void {
      const url = parseWebAddress(text);
      if (url && event.button === 0) hooks.onLink(url);
    },
    hover: (_event: MouseEvent, text: string) => element.setAttribute('title', parseWebAddress(text)?.href ?? ''),
    leave: () => element.removeAttribute('title'),
  };
  const terminal = new Terminal({
    fontFamily: readCssVariable('--mono'),
    fontSize: 12,
    lineHeight: 1.2,
    scrollback: PROCESS_LIMITS.scrollbackLines,
    minimumContrastRatio: 4.5,
    macOptionClickForcesSelection: true,
    theme: readTheme(),
    linkHandler: links,
    // The Unicode 11 character widths and the search highlights need xterm's proposed API.
    allowProposedApi: true,
  });
  const fitter = new FitAddon();
  const search = new SearchAddon({ highlightLimit: MAX_MATCHES });
  for (const addon of [fitter, search, new Unicode11Addon(), new WebLinksAddon(links.activate, links)])
    terminal.loadAddon(addon);
  terminal.unicode.activeVersion = '11';
  terminal.open(element);
  installShortcuts(terminal, hooks);

  const refit = (): void => {
    const { cols = 0, rows = 0 } = fitter.proposeDimensions() ?? {};
    if (cols > 0 && rows > 0)
      terminal.resize(Math.min(cols, MAX_TERMINAL_SIZE.cols), Math.min(rows, MAX_TERMINAL_SIZE.rows));
  };
  refit();
  const observer = new ResizeObserver(() => element.clientHeight > 0 && refit());
  observer.observe(element);

  const listeners = new AbortController();
  const { signal } = listeners;
  const paste = (event: ClipboardEvent): void => {
    event.preventDefault();
    event.stopPropagation();
    terminal.paste(sanitizePaste(event.clipboardData?.getData('text/plain') ?? ''));
  };
  element.addEventListener('paste', paste, { capture: true, signal });
  const retheme = (): void => {
    terminal.options.theme = readTheme();
  };
  const scheme = matchMedia('(prefers-color-scheme: dark)');
  scheme.addEventListener('change', retheme, { signal });

  return {
    terminal,
    search,
    dispose() {
      listeners.abort();
      observer.disconnect();
      terminal.dispose();
    },
  };
}
