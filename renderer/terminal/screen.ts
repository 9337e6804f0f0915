import '@xterm/xterm/css/xterm.css';
import { FitAddon } from '@xterm/addon-fit';
import { type ITheme, Terminal } from '@xterm/xterm';

function token(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

function theme(): ITheme {
  return {
    background: token('--surface'),
    foreground: token('--ink'),
    cursor: token('--ink'),
    cursorAccent: token('--surface'),
    selectionBackground: `${token('--accent')}55`,
  };
}

/** An xterm that fills an element and follows the system's theme. */
export function createScreen(element: HTMLElement): { terminal: Terminal; dispose(): void } {
  const terminal = new Terminal({
    fontFamily: token('--mono'),
    fontSize: 12,
    lineHeight: 1.2,
    scrollback: 10_000,
    minimumContrastRatio: 4.5,
    theme: theme(),
    // Without a handler, xterm offers to open the links that a program prints.
    linkHandler: { activate: () => {} },
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(element);
  fit.fit();

  terminal.attachCustomKeyEventHandler((event) => {
    // Plain Ctrl+C belongs to the shell, and Shift+Tab is the keyboard's way out.
    if (event.ctrlKey && event.shiftKey && event.code === 'KeyC') {
      event.preventDefault();
      if (event.type === 'keydown') void navigator.clipboard.writeText(terminal.getSelection());
      return false;
    }
    return !(event.shiftKey && event.key === 'Tab');
  });

  const observer = new ResizeObserver(() => element.clientHeight > 0 && fit.fit());
  observer.observe(element);
  const scheme = matchMedia('(prefers-color-scheme: dark)');
  const retheme = (): void => {
    terminal.options.theme = theme();
  };
  scheme.addEventListener('change', retheme);

  return {
    terminal,
    dispose() {
      scheme.removeEventListener('change', retheme);
      observer.disconnect();
      terminal.dispose();
    },
  };
}
