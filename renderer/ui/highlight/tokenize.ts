import { common, createLowlight } from 'lowlight';
import type { Span } from './spans.ts';

const lowlight = createLowlight(common);
lowlight.registerAlias({
  bash: ['env', 'ksh'],
  ini: ['cfg', 'conf', 'editorconfig', 'properties'],
  json: ['json5', 'jsonl', 'ipynb'],
  python: ['pyi', 'python3'],
  ruby: ['gemfile', 'rakefile'],
  xml: ['htm', 'vue', 'svelte', 'csproj'],
});

/** The grammars have dozens of token kinds. They are grouped into a few colours, which looks calmer. */
const TOKEN_KINDS_BY_COLOUR: Record<string, string> = {
  keyword: 'keyword doctag template-tag selector-pseudo type',
  string: 'string regexp link',
  value: 'number literal symbol bullet attr attribute variable template-variable selector-attr meta',
  name: 'title section name built_in selector-tag selector-id selector-class',
  comment: 'comment quote',
  plus: 'addition',
  minus: 'deletion',
};
const CSS_CLASSES = new Map(
  Object.entries(TOKEN_KINDS_BY_COLOUR).flatMap(([look, kinds]) =>
    kinds.split(' ').map((kind) => [`hljs-${kind}`, `code-${look}`]),
  ),
);

type Node = ReturnType<typeof lowlight.highlight>['children'][number];

/**
 * This can take arbitrarily long on hostile input, so it runs only in the worker. An unknown language gives no spans.
 */
export function tokenize(code: string, language: string): Span[] {
  if (!lowlight.registered(language)) return [];
  const spans: Span[] = [];
  let at = 0;

  function walk(node: Node, look: string | undefined): void {
    if (node.type === 'element') {
      const [kind = ''] = (node.properties.className ?? []) as string[];
      for (const child of node.children)
        walk(child, kind === 'hljs-subst' ? undefined : (CSS_CLASSES.get(kind) ?? look));
    } else if (node.type === 'text') {
      const start = at;
      const last = spans.at(-1);
      at += node.value.length;
      if (last && last.look === look && last.end === start) last.end = at;
      else if (look && at > start) spans.push({ start, end: at, look });
    }
  }

  for (const node of lowlight.highlight(language, code).children) walk(node, undefined);
  return at === code.length ? spans : [];
}
