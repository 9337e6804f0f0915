import './markdown.css';
import { Check, Copy, ImageOff } from 'lucide-react';
import { type ReactElement, type ReactNode, useRef, useState } from 'react';
import ReactMarkdown, { type Components } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import remend from 'remend';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { isTooComplexToParse } from '../../electron/protocol/text/markdown.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorBoundary } from '../ui/ErrorBoundary.tsx';
import { HighlightedCode } from '../ui/highlight/HighlightedCode.tsx';

/** The Copy button copies the rendered text, so that nothing hidden reaches the clipboard. */
function CodeBlock({ children }: { children?: ReactNode }): ReactElement {
  const ref = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState(false);

  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(ref.current?.textContent?.replace(/\n$/, '') ?? '');
    setCopied(true);
  }

  return (
    <div className="code-block">
      <pre ref={ref}>{children}</pre>
      <Button
        variant="quiet"
        icon={copied ? Check : Copy}
        label={copied ? 'Copied' : 'Copy'}
        onClick={copy}
        onBlur={() => setCopied(false)}
      />
    </div>
  );
}

/** Links and images are shown as text, because following or loading a URL could carry data out of the sandbox. */
const COMPONENTS: Components = {
  a: ({ href, children }) => (
    <>
      {children}
      {href && href !== children && !href.startsWith('#') && <span className="muted"> ({escapeLine(href)})</span>}
    </>
  ),
  img: ({ alt }) => (
    <span className="image-stand-in muted">
      <ImageOff /> Image not loaded{alt ? `: ${alt}` : ''}
    </span>
  ),
  pre: ({ children }) => <CodeBlock>{children}</CodeBlock>,
  code: ({ children, className }) => (
    <code>
      <HighlightedCode code={String(children ?? '')} language={className?.replace(/^language-/, '')} />
    </code>
  ),
};

const PLUGINS = [remarkGfm];

/** Raw HTML is shown as text: react-markdown only parses it with a plug-in. */
function Parsed({ text, streaming }: { text: string; streaming: boolean }): ReactElement {
  return (
    <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS}>
      {streaming ? remend(text, { linkMode: 'text-only', katex: false }) : text}
    </ReactMarkdown>
  );
}

export function Markdown({ text, streaming }: { text: string; streaming: boolean }): ReactElement {
  const plain = <p className="as-typed">{text}</p>;
  return (
    <div className="markdown">
      <ErrorBoundary fallback={plain}>
        {isTooComplexToParse(text) ? plain : <Parsed text={text} streaming={streaming} />}
      </ErrorBoundary>
    </div>
  );
}
