import './engine/jitless.ts';
import './kit/tokens.css';
import './kit/base.css';
import './kit/controls.css';
import { createRoot } from 'react-dom/client';
import { App } from './app/App.tsx';
import { connect } from './engine/connection.ts';

void connect();
createRoot(document.getElementById('root') as HTMLElement).render(<App />);
