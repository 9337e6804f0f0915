/** What macOS and Windows know the app by. Changing it makes an upgrade a second app. */
export const APP_ID = 'app.guesthouse.desktop';
