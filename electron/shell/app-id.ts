/** macOS and Windows identify the app by this id. If it changes, an upgrade installs as a second app. */
export const APP_ID = 'app.guesthouse.desktop';
