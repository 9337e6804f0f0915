import './engine/jitless.ts';
import './kit/tokens.css';
import './kit/base.css';
import './kit/controls.css';
import './kit/lists.css';
import { createRoot } from 'react-dom/client';
import { App } from './app/App.tsx';
import { callForAttention } from './app/attention.ts';
import { listenForCommands } from './app/commands.ts';
import { keepView } from './app/lasting.ts';
import { connect } from './engine/connection.ts';
import { watchKeyboard } from './terminal/keyboard.ts';

keepView();
callForAttention();
listenForCommands();
watchKeyboard();
void connect();
createRoot(document.getElementById('root') as HTMLElement).render(<App />);
