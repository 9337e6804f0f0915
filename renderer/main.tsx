import './engine/jitless.ts';
import './ui/tokens.css';
import './ui/base.css';
import './ui/controls.css';
import './ui/lists.css';
import { createRoot } from 'react-dom/client';
import { App } from './app/App.tsx';
import { listenForCommands } from './app/commands.ts';
import { startNotifications } from './app/notifications.ts';
import { persistView } from './app/persistView.ts';
import { connect } from './engine/connection.ts';
import { trackTerminalFocus } from './terminal/focus.ts';

persistView();
startNotifications();
listenForCommands();
trackTerminalFocus();
void connect();
createRoot(document.getElementById('root') as HTMLElement).render(<App />);
