import { randomBytes } from 'node:crypto';

export interface PageParts {
  /** Where the editor serves the extension's own files from. */
  source: string;
  /** The address of the folder `dist`. */
  dist: string;
  language: string;
  strings: object;
}

/** Nothing loads but the extension's own script, styles and font, and pictures that are already in the page. */
export function page({ source, dist, language, strings }: PageParts): string {
  const nonce = randomBytes(18).toString('base64');
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${source}`,
    `font-src ${source}`,
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return `<!doctype html>
<html lang="${escaped(language)}">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${escaped(policy.join('; '))}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>prill</title>
    <link rel="stylesheet" href="${escaped(dist)}/webview.css">
  </head>
  <body data-strings="${escaped(JSON.stringify(strings))}">
    <script nonce="${nonce}" src="${escaped(dist)}/webview.js"></script>
  </body>
</html>`;
}

function escaped(text: string): string {
  return text.replace(/[&"<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}
