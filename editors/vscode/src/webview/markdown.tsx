// Markdown goes from tokens straight to elements. No HTML is ever parsed, so a model's text cannot become any.

import { t } from '@vscode/l10n';
import { decodeHTMLStrict } from 'entities/decode';
import { common, createLowlight } from 'lowlight';
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import { h, type ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';

import { post } from './host.ts';
import { IconButton } from './parts.tsx';

const MAX_HIGHLIGHTED_CHARS = 20_000;
const MAX_DEPTH = 40;
const lowlight = createLowlight(common);

export function Markdown({ text }: { text: string }) {
  return <div class="markdown">{drawn(text)}</div>;
}

function drawn(text: string): ComponentChildren {
  try {
    return all(Lexer.lex(text));
  } catch {
    // Nesting deep enough overflows the stack.
    return <p class="verbatim">{text}</p>;
  }
}

function all(tokens: Token[], depth = 0): ComponentChildren {
  return tokens.map((token) => (depth > MAX_DEPTH ? token.raw : one(token as MarkedToken, depth + 1)));
}

function one(token: MarkedToken, depth: number): ComponentChildren {
  const inside = (parent: { tokens: Token[] }) => all(parent.tokens, depth);
  switch (token.type) {
    case 'space':
    case 'def':
      return null;
    case 'paragraph':
      return <p>{inside(token)}</p>;
    case 'heading':
      return h(`h${token.depth}`, null, inside(token));
    case 'blockquote':
    case 'strong':
    case 'em':
    case 'del':
      return h(token.type, null, inside(token));
    case 'br':
    case 'hr':
      return h(token.type, null);
    case 'text':
      return token.tokens ? all(token.tokens, depth) : decodeHTMLStrict(token.raw);
    case 'escape':
      return token.text;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'code':
      return <Code text={token.text} language={token.lang?.split(/\s/)[0] ?? ''} />;
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ ';
    case 'list': {
      const items = token.items.map((item) => <li>{inside(item)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case 'table':
      return table(token, inside);
    case 'link':
      return link(token.href, inside(token));
    case 'image':
      return link(token.href, token.text || token.href);
    default:
      return 'block' in token && token.block ? <p class="verbatim">{token.raw.trimEnd()}</p> : token.raw;
  }
}

/** The editor opens a web link, after asking about a domain that it does not know. Any other is only its text. */
function link(href: string, label: ComponentChildren): ComponentChildren {
  if (!/^https?:\/\//i.test(href)) return label;
  return (
    <a href={href} title={href}>
      {label}
    </a>
  );
}

function table({ header, rows }: Tokens.Table, inside: (cell: Tokens.TableCell) => ComponentChildren) {
  const row = (cells: Tokens.TableCell[], tag: 'th' | 'td') => (
    <tr>{cells.map((cell) => h(tag, { class: cell.align ?? undefined }, inside(cell)))}</tr>
  );
  return (
    <div class="table" tabIndex={0}>
      <table>
        <thead>{row(header, 'th')}</thead>
        <tbody>{rows.map((cells) => row(cells, 'td'))}</tbody>
      </table>
    </div>
  );
}

type Highlighted = ReturnType<typeof lowlight.highlight>['children'][number];

function coloured(node: Highlighted): ComponentChildren {
  if (node.type !== 'element') return node.type === 'text' ? node.value : null;
  const { className } = node.properties;
  return <span class={Array.isArray(className) ? className.join(' ') : ''}>{node.children.map(coloured)}</span>;
}

function Code({ text, language }: { text: string; language: string }) {
  const content = useMemo(() => {
    const isKnown = text.length <= MAX_HIGHLIGHTED_CHARS && lowlight.registered(language);
    return isKnown ? lowlight.highlight(language, text).children.map(coloured) : text;
  }, [text, language]);
  return (
    <div class="code">
      <pre tabIndex={0}>{content}</pre>
      <IconButton icon="copy" label={t('Copy')} onPress={() => post({ type: 'copy', text })} />
    </div>
  );
}
