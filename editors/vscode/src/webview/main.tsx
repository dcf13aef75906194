import '@vscode/codicons/dist/codicon.css';
import './styles/base.css';
import './styles/transcript.css';
import './styles/dock.css';

import { config } from '@vscode/l10n';
import { render } from 'preact';

import { App } from './app.tsx';
import { post } from './host.ts';

config({ contents: document.body.dataset.strings ?? '{}' });
render(<App />, document.body.appendChild(document.createElement('main')));
post({ type: 'ready' });
