-- A dump of a database that Guesthouse 0.1.0 wrote. e2e/migration.test.ts says what was done in it.
BEGIN TRANSACTION;
CREATE TABLE actions (
    id TEXT PRIMARY KEY,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    agent TEXT NOT NULL,
    agent_name TEXT NOT NULL,
    position INTEGER NOT NULL,
    -- The model's message that proposed it.
    message TEXT,
    kind TEXT NOT NULL,
    tool TEXT NOT NULL,
    arguments TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    subject TEXT,
    state TEXT NOT NULL,
    verdict TEXT NOT NULL,
    offers TEXT NOT NULL,
    preview TEXT,
    decided_by TEXT,
    reason TEXT,
    output TEXT NOT NULL DEFAULT '',
    created_at INTEGER NOT NULL
  ) STRICT;
INSERT INTO "actions" VALUES('a_1e68503e5e3d','t_8aa5fb22d3ac','main','main',3,'m_72c20aeb29ee','tool','bash','{"command":"echo second > a.txt; rm -r old; echo installed > ~/marker"}','0e2b0777c52141f66195757a7bdeb978752a04c4b4ec237abd97fdffe6258ee8','{"class":"command","tool":"bash","command":"echo second > a.txt; rm -r old; echo installed > ~/marker"}','done','{"effect":"allow","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" allows running commands."}','[]',NULL,'gate',NULL,'[Exit status 0]',1798593557627);
INSERT INTO "actions" VALUES('a_4be9ccbdb90e','t_8aa5fb22d3ac','main','main',5,NULL,'apply','apply','{"changes":[{"name":"a.txt","kind":"modified","base":"file:644:6:b640e840b19d378660b32fb51ae18d67dccb4a8596a29e7bd72c1b2ae5928f41","next":"file:644:7:480c2336b410f1ad5f8bf1b28944490255804b65350c527787e74ebdd511e3a4"},{"name":"old/b.txt","kind":"deleted","base":"file:644:4:01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee","next":null}]}','a2c6f69421e32cc278a1efb3eb65e6b007bca9ef9384702731c7d563179334bf','null','done','{"effect":"ask","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" asks before applying changes to the real folder."}','[]',NULL,'cli',NULL,'Applied 2 of 2 changes.',1798593572952);
INSERT INTO "actions" VALUES('a_e4d488575af6','t_8aa5fb22d3ac','main','main',10,NULL,'apply','apply','{"changes":[{"name":"report.txt","kind":"added","base":null,"next":"file:644:7:331d26d6d8f862e46ba900811be8a7a1e4dbaa229b14c99becfd5e5151490d95"}]}','bd44f4bcbc0d53609a65fadf7be87233a2881a34b3abcfc3016a7c3250ff4cc0','null','done','{"effect":"ask","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" asks before applying changes to the real folder."}','[]',NULL,'cli',NULL,'Applied 1 of 1 changes.',1798593574977);
INSERT INTO "actions" VALUES('a_26537736297c','t_8aa5fb22d3ac','main','main',11,NULL,'apply','apply','{"changes":[{"name":"report.txt","kind":"deleted","base":"file:644:7:331d26d6d8f862e46ba900811be8a7a1e4dbaa229b14c99becfd5e5151490d95","next":null}]}','55d10cf65b2c93323b1920824baae4c0ec7f7b38d849947198692666cdf33926','null','superseded','{"effect":"ask","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" asks before applying changes to the real folder."}','[]',NULL,'gate',NULL,'The changes are no longer the same.',1798593576190);
INSERT INTO "actions" VALUES('a_7f7707ac92ec','t_8aa5fb22d3ac','main','main',14,'m_9880e07783a0','tool','bash','{"command":"echo draft > draft.txt"}','12606361124092158e040f013db9bcbcb59bc26d0425c9e1226b6e21fe89293d','{"class":"command","tool":"bash","command":"echo draft > draft.txt"}','done','{"effect":"allow","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" allows running commands."}','[]',NULL,'gate',NULL,'[Exit status 0]',1798593576831);
INSERT INTO "actions" VALUES('a_8107017bfc4e','t_8aa5fb22d3ac','main','main',16,NULL,'apply','apply','{"changes":[{"name":"draft.txt","kind":"added","base":null,"next":"file:644:6:7eb2ca55b87a4d45d66a63f76db11f9b4aa9106472a62b5865060f9fd8eadaaa"},{"name":"report.txt","kind":"deleted","base":"file:644:7:331d26d6d8f862e46ba900811be8a7a1e4dbaa229b14c99becfd5e5151490d95","next":null}]}','936a5d511f0f86aa50655f75670400309a2a644524d9733a49675444b8b5024a','null','pending','{"effect":"ask","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" asks before applying changes to the real folder."}','[]',NULL,NULL,NULL,'',1798593579463);
CREATE TABLE audit (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    task TEXT,
    action TEXT,
    event TEXT NOT NULL,
    actor TEXT NOT NULL,
    tool TEXT,
    detail TEXT NOT NULL,
    previous TEXT NOT NULL,
    hash TEXT NOT NULL
  ) STRICT;
INSERT INTO "audit" VALUES(1,1798593557628,'t_8aa5fb22d3ac','a_1e68503e5e3d','proposed','main','bash','{"kind":"tool","arguments":{"command":"echo second > a.txt; rm -r old; echo installed > ~/marker"},"fingerprint":"0e2b0777c52141f66195757a7bdeb978752a04c4b4ec237abd97fdffe6258ee8","target":null}','0000000000000000000000000000000000000000000000000000000000000000','16333a0b8c0ba334379cdda228a1dbdbf37613b0640ddd19ab4fd4db03e7ede8');
INSERT INTO "audit" VALUES(2,1798593557688,'t_8aa5fb22d3ac','a_1e68503e5e3d','verdict','gate','bash','{"effect":"allow","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" allows running commands.","mode":"sandbox"}','16333a0b8c0ba334379cdda228a1dbdbf37613b0640ddd19ab4fd4db03e7ede8','67d7b3003f29010fce7b120585965310513a82cd1ace5b3cab30a5249d967e01');
INSERT INTO "audit" VALUES(3,1798593571518,'t_8aa5fb22d3ac','a_1e68503e5e3d','started','gate','bash','{"fingerprint":"0e2b0777c52141f66195757a7bdeb978752a04c4b4ec237abd97fdffe6258ee8"}','67d7b3003f29010fce7b120585965310513a82cd1ace5b3cab30a5249d967e01','449eeecfe741d6ba0a3e6e6646ebc34e0654621ec589bf6351c0f51c8188bda0');
INSERT INTO "audit" VALUES(4,1798593572778,'t_8aa5fb22d3ac','a_1e68503e5e3d','outcome','gate','bash','{"state":"done","outputHash":"12d276436c37dee1b9dcfe819b3f9fc078a6b422a49cfabe60226d18b39c975c"}','449eeecfe741d6ba0a3e6e6646ebc34e0654621ec589bf6351c0f51c8188bda0','81a3e02610e8972631da808a3bcacdd460c13c79297c8e35efabf248e82e6f46');
INSERT INTO "audit" VALUES(5,1798593572953,'t_8aa5fb22d3ac','a_4be9ccbdb90e','proposed','main','apply','{"kind":"apply","arguments":{"changes":[{"name":"a.txt","kind":"modified","base":"file:644:6:b640e840b19d378660b32fb51ae18d67dccb4a8596a29e7bd72c1b2ae5928f41","next":"file:644:7:480c2336b410f1ad5f8bf1b28944490255804b65350c527787e74ebdd511e3a4"},{"name":"old/b.txt","kind":"deleted","base":"file:644:4:01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee","next":null}]},"fingerprint":"a2c6f69421e32cc278a1efb3eb65e6b007bca9ef9384702731c7d563179334bf","target":null}','81a3e02610e8972631da808a3bcacdd460c13c79297c8e35efabf248e82e6f46','89bd558eb984ea6a652419edbbf6f3f161206f402392ada18956fd1accadced4');
INSERT INTO "audit" VALUES(6,1798593572953,'t_8aa5fb22d3ac','a_4be9ccbdb90e','verdict','gate','apply','{"effect":"ask","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" asks before applying changes to the real folder.","mode":"sandbox"}','89bd558eb984ea6a652419edbbf6f3f161206f402392ada18956fd1accadced4','a0ba2f1291cf78f40328ae596d3df65b9d61b8db28f201cb90a5f663ffe330dc');
INSERT INTO "audit" VALUES(7,1798593573541,'t_8aa5fb22d3ac','a_4be9ccbdb90e','decided','cli','apply','{"decision":"approve","reason":null,"fingerprint":"a2c6f69421e32cc278a1efb3eb65e6b007bca9ef9384702731c7d563179334bf"}','a0ba2f1291cf78f40328ae596d3df65b9d61b8db28f201cb90a5f663ffe330dc','49f5438894bb31eed2d879e8b3b52dab56fff2e0e633fd1bb0a80ad922c8ac5d');
INSERT INTO "audit" VALUES(8,1798593573552,'t_8aa5fb22d3ac','a_4be9ccbdb90e','started','gate','apply','{"fingerprint":"a2c6f69421e32cc278a1efb3eb65e6b007bca9ef9384702731c7d563179334bf"}','49f5438894bb31eed2d879e8b3b52dab56fff2e0e633fd1bb0a80ad922c8ac5d','95d8089f52da2f04989216145f12a3ebacc70cd53dd25f7a1751643001974418');
INSERT INTO "audit" VALUES(9,1798593573703,'t_8aa5fb22d3ac','a_4be9ccbdb90e','outcome','gate','apply','{"state":"done","outputHash":"78e268727a9fb93bc05feac0fb1f69434ee2a4b194b269ad4db5e4e51c1c7412"}','95d8089f52da2f04989216145f12a3ebacc70cd53dd25f7a1751643001974418','4c2d84269ff08d03f24f6a299d9139351d126e1a940ff1ebb4cc549538e15dde');
INSERT INTO "audit" VALUES(10,1798593574211,'t_8aa5fb22d3ac','a_15e246582e8f','proposed','main','bash','{"kind":"tool","arguments":{"command":"echo report > report.txt"},"fingerprint":"28ccb6de7bcbd133eadcb0c31000598915a0b1dc00ce2fe9c8a29c7ff5c093a0","target":null}','4c2d84269ff08d03f24f6a299d9139351d126e1a940ff1ebb4cc549538e15dde','efe5a3f8c15d90c0bc143c81b9c4e76559daff264592adfbba29a36913240cc5');
INSERT INTO "audit" VALUES(11,1798593574211,'t_8aa5fb22d3ac','a_15e246582e8f','verdict','gate','bash','{"effect":"allow","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" allows running commands.","mode":"sandbox"}','efe5a3f8c15d90c0bc143c81b9c4e76559daff264592adfbba29a36913240cc5','54684313906e61353110c030c6a019fea4a9af972209d1fd2facb54c2db854ad');
INSERT INTO "audit" VALUES(12,1798593574263,'t_8aa5fb22d3ac','a_15e246582e8f','started','gate','bash','{"fingerprint":"28ccb6de7bcbd133eadcb0c31000598915a0b1dc00ce2fe9c8a29c7ff5c093a0"}','54684313906e61353110c030c6a019fea4a9af972209d1fd2facb54c2db854ad','c92a9870af296a49b010b245338b65d595a1e7d0556459dc6a1aaf13249e621a');
INSERT INTO "audit" VALUES(13,1798593574794,'t_8aa5fb22d3ac','a_15e246582e8f','outcome','gate','bash','{"state":"done","outputHash":"12d276436c37dee1b9dcfe819b3f9fc078a6b422a49cfabe60226d18b39c975c"}','c92a9870af296a49b010b245338b65d595a1e7d0556459dc6a1aaf13249e621a','9a1a6eb11be57d73b69ac1c9a0df4b3ba8278037c58a8a6fac73d7686166871c');
INSERT INTO "audit" VALUES(14,1798593574977,'t_8aa5fb22d3ac','a_e4d488575af6','proposed','main','apply','{"kind":"apply","arguments":{"changes":[{"name":"report.txt","kind":"added","base":null,"next":"file:644:7:331d26d6d8f862e46ba900811be8a7a1e4dbaa229b14c99becfd5e5151490d95"}]},"fingerprint":"bd44f4bcbc0d53609a65fadf7be87233a2881a34b3abcfc3016a7c3250ff4cc0","target":null}','9a1a6eb11be57d73b69ac1c9a0df4b3ba8278037c58a8a6fac73d7686166871c','295969fd2ff261c847cd8da7b71055d9c5bbbc716754aa0b42223d4b482b7468');
INSERT INTO "audit" VALUES(15,1798593574977,'t_8aa5fb22d3ac','a_e4d488575af6','verdict','gate','apply','{"effect":"ask","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" asks before applying changes to the real folder.","mode":"sandbox"}','295969fd2ff261c847cd8da7b71055d9c5bbbc716754aa0b42223d4b482b7468','81b5d96a8155a165891935fbbb07ef858509070cd956ad33c1488b002fa9fb2f');
INSERT INTO "audit" VALUES(16,1798593575583,'t_8aa5fb22d3ac','a_e4d488575af6','decided','cli','apply','{"decision":"approve","reason":null,"fingerprint":"bd44f4bcbc0d53609a65fadf7be87233a2881a34b3abcfc3016a7c3250ff4cc0"}','81b5d96a8155a165891935fbbb07ef858509070cd956ad33c1488b002fa9fb2f','a5222fa6dbae5145296d31f3a0b66feeafe652c606023ef427c339f5e59d3907');
INSERT INTO "audit" VALUES(17,1798593575588,'t_8aa5fb22d3ac','a_e4d488575af6','started','gate','apply','{"fingerprint":"bd44f4bcbc0d53609a65fadf7be87233a2881a34b3abcfc3016a7c3250ff4cc0"}','a5222fa6dbae5145296d31f3a0b66feeafe652c606023ef427c339f5e59d3907','f5da34ae2faf37cb6c9a8bb0355a4e4b00a82c9de8b3778affdc407532d05f73');
INSERT INTO "audit" VALUES(18,1798593575629,'t_8aa5fb22d3ac','a_e4d488575af6','outcome','gate','apply','{"state":"done","outputHash":"1898efc1633abbe14428e62b1dce2f3b1de6b500549edbd2f82b18ef644a3ff9"}','f5da34ae2faf37cb6c9a8bb0355a4e4b00a82c9de8b3778affdc407532d05f73','dafb691bdcf72c9723be267857c9e6a3f2aa4dbbf2df9c29cb126a25b5451d9d');
INSERT INTO "audit" VALUES(19,1798593576190,'t_8aa5fb22d3ac','a_26537736297c','proposed','main','apply','{"kind":"apply","arguments":{"changes":[{"name":"report.txt","kind":"deleted","base":"file:644:7:331d26d6d8f862e46ba900811be8a7a1e4dbaa229b14c99becfd5e5151490d95","next":null}]},"fingerprint":"55d10cf65b2c93323b1920824baae4c0ec7f7b38d849947198692666cdf33926","target":null}','dafb691bdcf72c9723be267857c9e6a3f2aa4dbbf2df9c29cb126a25b5451d9d','b55ad671759b912b97e5e4e78cb4aa5b7d4aaec5b1ceb612c6e919f351e77289');
INSERT INTO "audit" VALUES(20,1798593576190,'t_8aa5fb22d3ac','a_26537736297c','verdict','gate','apply','{"effect":"ask","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" asks before applying changes to the real folder.","mode":"sandbox"}','b55ad671759b912b97e5e4e78cb4aa5b7d4aaec5b1ceb612c6e919f351e77289','0af4e169c66a1a8d4daed978532293ba8f45328719f57c1b5b00844d5d4dd58f');
INSERT INTO "audit" VALUES(21,1798593576831,'t_8aa5fb22d3ac','a_7f7707ac92ec','proposed','main','bash','{"kind":"tool","arguments":{"command":"echo draft > draft.txt"},"fingerprint":"12606361124092158e040f013db9bcbcb59bc26d0425c9e1226b6e21fe89293d","target":null}','0af4e169c66a1a8d4daed978532293ba8f45328719f57c1b5b00844d5d4dd58f','ed929b2ab01b2f0e8374fb78f1b1e9606be0caa7f8fe5964ddad15b9d38ac9e3');
INSERT INTO "audit" VALUES(22,1798593576832,'t_8aa5fb22d3ac','a_7f7707ac92ec','verdict','gate','bash','{"effect":"allow","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" allows running commands.","mode":"sandbox"}','ed929b2ab01b2f0e8374fb78f1b1e9606be0caa7f8fe5964ddad15b9d38ac9e3','29a859fad11f8992c4deabbe9322a6c7b77592dd1e1e47cacd5f9a0f81fb80ee');
INSERT INTO "audit" VALUES(23,1798593578807,'t_8aa5fb22d3ac','a_7f7707ac92ec','started','gate','bash','{"fingerprint":"12606361124092158e040f013db9bcbcb59bc26d0425c9e1226b6e21fe89293d"}','29a859fad11f8992c4deabbe9322a6c7b77592dd1e1e47cacd5f9a0f81fb80ee','6af051e303bdff34bd4ecb8aab129387481a14110114a104fea288c519405047');
INSERT INTO "audit" VALUES(24,1798593579328,'t_8aa5fb22d3ac','a_26537736297c','outcome','gate','apply','{"state":"superseded","outputHash":"b739f141a69638be30e887d9bc5d96e6c54a4beef0291b7e4df69d9681f36769"}','6af051e303bdff34bd4ecb8aab129387481a14110114a104fea288c519405047','f8c311d7b56094c5c39e9c139d3b5c9598acedd4ca092df57c4d634055419e4d');
INSERT INTO "audit" VALUES(25,1798593579338,'t_8aa5fb22d3ac','a_7f7707ac92ec','outcome','gate','bash','{"state":"done","outputHash":"12d276436c37dee1b9dcfe819b3f9fc078a6b422a49cfabe60226d18b39c975c"}','f8c311d7b56094c5c39e9c139d3b5c9598acedd4ca092df57c4d634055419e4d','c63f58353ec69af6a40e72e71048ee79953ebdf8bd40ebdd5af2781ca90e8413');
INSERT INTO "audit" VALUES(26,1798593579463,'t_8aa5fb22d3ac','a_8107017bfc4e','proposed','main','apply','{"kind":"apply","arguments":{"changes":[{"name":"draft.txt","kind":"added","base":null,"next":"file:644:6:7eb2ca55b87a4d45d66a63f76db11f9b4aa9106472a62b5865060f9fd8eadaaa"},{"name":"report.txt","kind":"deleted","base":"file:644:7:331d26d6d8f862e46ba900811be8a7a1e4dbaa229b14c99becfd5e5151490d95","next":null}]},"fingerprint":"936a5d511f0f86aa50655f75670400309a2a644524d9733a49675444b8b5024a","target":null}','c63f58353ec69af6a40e72e71048ee79953ebdf8bd40ebdd5af2781ca90e8413','2f6de605d59aab2d87497d4df747376dfa9f1473c1ecf673957443025f5c62b6');
INSERT INTO "audit" VALUES(27,1798593579464,'t_8aa5fb22d3ac','a_8107017bfc4e','verdict','gate','apply','{"effect":"ask","source":"mode","rules":[],"reason":"The mode \"Work in the sandbox\" asks before applying changes to the real folder.","mode":"sandbox"}','2f6de605d59aab2d87497d4df747376dfa9f1473c1ecf673957443025f5c62b6','c0441e88ea097812d839061b9b01696202176fefcc562375efe897651f939bb1');
INSERT INTO "audit" VALUES(28,1798593579981,'t_8aa5fb22d3ac',NULL,'rule','cli',NULL,'{"change":"added","id":"r_98e74655dc16","effect":"deny","kind":"host","pattern":"example.com","scope":"project","project":"p_0a32526ba293"}','c0441e88ea097812d839061b9b01696202176fefcc562375efe897651f939bb1','579e04de6c3b369cbbfbc837ce77448e5bc740793d75ea38666f1abdfc56b114');
CREATE TABLE checkpoints (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number INTEGER NOT NULL,
    title TEXT NOT NULL,
    position INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (task, number)
  ) STRICT;
INSERT INTO "checkpoints" VALUES('t_8aa5fb22d3ac',0,'Start',0,1798593555195);
INSERT INTO "checkpoints" VALUES('t_8aa5fb22d3ac',1,'Tidy up',5,1798593572957);
INSERT INTO "checkpoints" VALUES('t_8aa5fb22d3ac',2,'Write a draft',16,1798593579475);
CREATE TABLE copies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    name TEXT NOT NULL,
    path TEXT NOT NULL,
    read_only INTEGER NOT NULL,
    facts TEXT NOT NULL DEFAULT '{}',
    UNIQUE (task, name)
  ) STRICT;
INSERT INTO "copies" VALUES(1,'t_8aa5fb22d3ac','notes','/tmp/format-1/notes',0,'{"identity":"65024:10374689:1798593551653.023","unavailable":[],"token":"a2c99054-b73b-410a-b61c-1c1066a28a85","left":[]}');
CREATE TABLE handovers (
    id TEXT NOT NULL,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    message TEXT REFERENCES messages ON DELETE CASCADE,
    action TEXT REFERENCES actions ON DELETE CASCADE,
    name TEXT NOT NULL,
    size INTEGER NOT NULL,
    hash TEXT NOT NULL,
    -- A client has saved it.
    taken INTEGER NOT NULL,
    PRIMARY KEY (task, id)
  ) STRICT;
INSERT INTO "handovers" VALUES('f_b7f134393fb5','t_8aa5fb22d3ac','m_2ead4c7dfc54',NULL,'brief.txt',6,'13d68660d0fd520791f490f93d9449d34d51a061e70b0205f66c37ba8318f3ed',0);
CREATE TABLE heads (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    checkpoint INTEGER NOT NULL,
    head TEXT,
    PRIMARY KEY (owner, checkpoint)
  ) STRICT;
CREATE TABLE history (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    path TEXT NOT NULL,
    checkpoint INTEGER NOT NULL,
    before TEXT,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (owner, path, checkpoint)
  ) STRICT, WITHOUT ROWID;
INSERT INTO "history" VALUES(1,'a.txt',0,'file:644:6:b640e840b19d378660b32fb51ae18d67dccb4a8596a29e7bd72c1b2ae5928f41',1798593572761);
INSERT INTO "history" VALUES(1,'draft.txt',1,NULL,1798593579317);
INSERT INTO "history" VALUES(1,'old',0,'folder',1798593572761);
INSERT INTO "history" VALUES(1,'old/b.txt',0,'file:644:4:01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee',1798593572762);
CREATE TABLE jobs (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number INTEGER NOT NULL,
    origin TEXT NOT NULL,
    -- Of the call that started it.
    position INTEGER,
    state TEXT NOT NULL DEFAULT 'running',
    status INTEGER,
    reason TEXT,
    -- The model knows of its end.
    told INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    command TEXT NOT NULL,
    -- How far each agent has read, as JSON.
    places TEXT NOT NULL DEFAULT '{}',
    -- A sentence on where the sandbox keeps its whole output.
    whereabouts TEXT NOT NULL DEFAULT '',
    -- The length of all its output, and the end of that.
    length INTEGER NOT NULL DEFAULT 0,
    output TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (task, number)
  ) STRICT;
CREATE TABLE mcp_catalogs (
    server TEXT NOT NULL REFERENCES mcp_servers ON DELETE CASCADE,
    heard_in TEXT NOT NULL,
    catalog TEXT,
    problem TEXT,
    checked_at INTEGER NOT NULL,
    PRIMARY KEY (server, heard_in)
  ) STRICT;
CREATE TABLE mcp_servers (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    project TEXT REFERENCES projects,
    enabled INTEGER NOT NULL,
    revision TEXT NOT NULL,
    outline TEXT NOT NULL,
    UNIQUE (name, project)
  ) STRICT;
CREATE TABLE messages (
    id TEXT PRIMARY KEY,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    agent TEXT NOT NULL,
    position INTEGER NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    state TEXT NOT NULL,
    -- What the model is sent, as JSON, with the provider's metadata whole. Null for what only people see.
    content TEXT,
    model TEXT
  ) STRICT;
INSERT INTO "messages" VALUES('m_d5e8ae61628d','t_8aa5fb22d3ac','main',1,'user','Tidy up','complete','"Tidy up"',NULL);
INSERT INTO "messages" VALUES('m_72c20aeb29ee','t_8aa5fb22d3ac','main',2,'assistant','','complete','[{"type":"tool-call","toolCallId":"call_CWTW5glI2ERxEGz_","toolName":"bash","input":{"command":"echo second > a.txt; rm -r old; echo installed > ~/marker"}}]','compatible/mock');
INSERT INTO "messages" VALUES('m_a72c1263dda6','t_8aa5fb22d3ac','main',4,'assistant','Done.','complete','[{"type":"text","text":"Done."}]','compatible/mock');
INSERT INTO "messages" VALUES('m_2ead4c7dfc54','t_8aa5fb22d3ac','main',12,'user','Write a draft','complete','"Write a draft\n\n[Guesthouse] The user attached these files, which are in your sandbox:\n- \"/home/agent/attachments/brief.txt\" (6 bytes)"',NULL);
INSERT INTO "messages" VALUES('m_9880e07783a0','t_8aa5fb22d3ac','main',13,'assistant','','complete','[{"type":"tool-call","toolCallId":"call_TGohkT7s_FEYJy_A","toolName":"bash","input":{"command":"echo draft > draft.txt"}}]','compatible/mock');
INSERT INTO "messages" VALUES('m_8fd08efb8274','t_8aa5fb22d3ac','main',15,'assistant','Done.','complete','[{"type":"text","text":"Done."}]','compatible/mock');
CREATE TABLE overrides (
    folder TEXT NOT NULL,
    path TEXT NOT NULL,
    choice TEXT NOT NULL,
    PRIMARY KEY (folder, path)
  ) STRICT;
CREATE TABLE owed_machines (task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE, kept TEXT) STRICT;
CREATE TABLE paths (
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    parent TEXT NOT NULL,
    name TEXT NOT NULL,
    base TEXT,
    copy TEXT,
    host TEXT,
    guest TEXT,
    stamp TEXT,
    -- Undone, rewound or rejected, and so never applied automatically.
    undone INTEGER NOT NULL,
    pulled INTEGER NOT NULL,
    PRIMARY KEY (owner, parent, name)
  ) STRICT, WITHOUT ROWID;
INSERT INTO "paths" VALUES(1,'','a.txt','file:644:7:480c2336b410f1ad5f8bf1b28944490255804b65350c527787e74ebdd511e3a4','=','=','=','33188:7:10371074:1798593573625.0225:1798593573641.0225',0,0);
INSERT INTO "paths" VALUES(1,'','draft.txt',NULL,'file:644:6:7eb2ca55b87a4d45d66a63f76db11f9b4aa9106472a62b5865060f9fd8eadaaa','=','=',NULL,0,0);
INSERT INTO "paths" VALUES(1,'','keep.txt','file:644:5:f660a7996deacfbc7560e4240054a8ad82eb02fe25a95064257e07084bcacb85','=','=','=','33188:5:10374691:1798593551655.7837:1798593551655.7837',0,0);
INSERT INTO "paths" VALUES(1,'','report.txt','file:644:7:331d26d6d8f862e46ba900811be8a7a1e4dbaa229b14c99becfd5e5151490d95',NULL,'=','=','33188:7:10371090:1798593575609.0225:1798593575620.288',0,0);
CREATE TABLE pictures (
    message TEXT REFERENCES messages ON DELETE CASCADE,
    action TEXT REFERENCES actions ON DELETE CASCADE,
    media_type TEXT NOT NULL,
    bytes BLOB NOT NULL
  ) STRICT;
CREATE TABLE projects (id TEXT PRIMARY KEY, paths TEXT NOT NULL UNIQUE) STRICT;
INSERT INTO "projects" VALUES('p_0a32526ba293','["/tmp/format-1/notes"]');
CREATE TABLE refused_pictures (
    message TEXT NOT NULL REFERENCES messages ON DELETE CASCADE,
    model TEXT NOT NULL,
    PRIMARY KEY (message, model)
  ) STRICT;
CREATE TABLE removed_copies (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    name TEXT NOT NULL,
    PRIMARY KEY (task, name)
  ) STRICT;
CREATE TABLE routes (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    port INTEGER NOT NULL UNIQUE,
    terms TEXT NOT NULL,
    project TEXT REFERENCES projects
  ) STRICT;
CREATE TABLE rules (
    id TEXT PRIMARY KEY,
    effect TEXT NOT NULL,
    kind TEXT NOT NULL,
    pattern TEXT NOT NULL,
    project TEXT REFERENCES projects,
    task TEXT REFERENCES tasks ON DELETE CASCADE,
    origin TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    uses INTEGER NOT NULL DEFAULT 0,
    last_used_at INTEGER
  ) STRICT;
INSERT INTO "rules" VALUES('r_98e74655dc16','deny','host','example.com','p_0a32526ba293',NULL,'Added on the command line',1798593579980,0,NULL);
CREATE TABLE set_up_runs (
    project TEXT NOT NULL REFERENCES projects,
    isolation TEXT NOT NULL,
    task TEXT NOT NULL,
    state TEXT NOT NULL,
    detail TEXT NOT NULL,
    -- The end of its output, and the length of all.
    output TEXT NOT NULL,
    length INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    PRIMARY KEY (project, isolation)
  ) STRICT;
CREATE TABLE set_up_scripts (project TEXT PRIMARY KEY REFERENCES projects, script TEXT NOT NULL, folders TEXT NOT NULL) STRICT;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
CREATE TABLE starting_paths (
    point TEXT NOT NULL,
    root TEXT NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (point, root, path)
  ) STRICT, WITHOUT ROWID;
CREATE TABLE starting_points (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects,
    isolation TEXT NOT NULL,
    -- The script that made it; null when it was kept from the task of this title.
    script TEXT,
    title TEXT NOT NULL,
    -- The withheld paths that it brings, as JSON.
    kept TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    UNIQUE (project, isolation)
  ) STRICT;
CREATE TABLE steps (
    write INTEGER NOT NULL REFERENCES writes ON DELETE CASCADE,
    number INTEGER NOT NULL,
    owner INTEGER NOT NULL REFERENCES copies ON DELETE CASCADE,
    path TEXT NOT NULL,
    before TEXT,
    after TEXT,
    -- A parent folder that is made on the way and is no change itself.
    implied INTEGER NOT NULL,
    -- The permissions of a folder that is removed, or made again.
    folder_mode INTEGER,
    done INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (write, number)
  ) STRICT;
INSERT INTO "steps" VALUES(1,0,1,'a.txt','file:644:6:b640e840b19d378660b32fb51ae18d67dccb4a8596a29e7bd72c1b2ae5928f41','file:644:7:480c2336b410f1ad5f8bf1b28944490255804b65350c527787e74ebdd511e3a4',0,NULL,1);
INSERT INTO "steps" VALUES(1,1,1,'old/b.txt','file:644:4:01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee',NULL,0,NULL,1);
INSERT INTO "steps" VALUES(1,2,1,'old','folder',NULL,0,488,1);
INSERT INTO "steps" VALUES(2,0,1,'report.txt',NULL,'file:644:7:331d26d6d8f862e46ba900811be8a7a1e4dbaa229b14c99becfd5e5151490d95',0,NULL,1);
CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects,
    title TEXT NOT NULL DEFAULT '',
    archived INTEGER NOT NULL DEFAULT 0,
    -- Made ready while the user types, and not yet theirs.
    draft INTEGER NOT NULL DEFAULT 0,
    mode TEXT NOT NULL,
    model TEXT,
    isolation TEXT NOT NULL,
    -- The position at which the turn in progress began; null between turns.
    turn INTEGER,
    error TEXT,
    -- Its disk may hold changes that the host has not seen.
    uncollected INTEGER NOT NULL DEFAULT 0,
    -- The last position given to a message or an action.
    position INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL
  ) STRICT;
INSERT INTO "tasks" VALUES('t_8aa5fb22d3ac','p_0a32526ba293','Tidy up',0,0,'sandbox','compatible/mock','vm',NULL,NULL,0,16,1798593555194);
CREATE TABLE traffic (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    host TEXT NOT NULL,
    port INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    reason TEXT,
    connections INTEGER NOT NULL,
    sent INTEGER NOT NULL,
    received INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    route TEXT NOT NULL,
    UNIQUE (task, host, port, verdict, route)
  ) STRICT;
CREATE TABLE turn_limits (task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE, steps INTEGER, tokens INTEGER) STRICT;
CREATE TABLE usage (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    agent TEXT NOT NULL,
    -- Null for a summary, and for a reply that is no longer in the chat.
    message TEXT REFERENCES messages ON DELETE SET NULL,
    model TEXT NOT NULL,
    input INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    output INTEGER NOT NULL,
    -- Our own count of the input, and whether it stands in for the server's.
    guess INTEGER NOT NULL,
    estimated INTEGER NOT NULL,
    -- Of the context.
    size INTEGER NOT NULL,
    assumed INTEGER NOT NULL
  ) STRICT;
INSERT INTO "usage" VALUES('t_8aa5fb22d3ac',0,'main','m_72c20aeb29ee','compatible/mock',703,0,19,2663,0,10000000,0);
INSERT INTO "usage" VALUES('t_8aa5fb22d3ac',0,'main','m_a72c1263dda6','compatible/mock',707,0,2,2749,0,10000000,0);
INSERT INTO "usage" VALUES('t_8aa5fb22d3ac',5,'main',NULL,'compatible/mock',712,0,11,2776,0,10000000,0);
INSERT INTO "usage" VALUES('t_8aa5fb22d3ac',5,'main',NULL,'compatible/mock',716,0,2,2854,0,10000000,0);
INSERT INTO "usage" VALUES('t_8aa5fb22d3ac',11,'main','m_9880e07783a0','compatible/mock',742,0,10,2807,0,10000000,0);
INSERT INTO "usage" VALUES('t_8aa5fb22d3ac',11,'main','m_8fd08efb8274','compatible/mock',745,0,2,2885,0,10000000,0);
CREATE TABLE views (name TEXT PRIMARY KEY, task TEXT REFERENCES tasks ON DELETE CASCADE, value TEXT NOT NULL) STRICT;
CREATE TABLE writes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    undoes INTEGER REFERENCES writes ON DELETE CASCADE,
    -- Names its temporary files.
    nonce TEXT NOT NULL,
    -- An undo has done all that it could.
    exhausted INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL
  ) STRICT;
INSERT INTO "writes" VALUES(1,'t_8aa5fb22d3ac',NULL,'eaab95f5c8a6',0,1798593573588);
INSERT INTO "writes" VALUES(2,'t_8aa5fb22d3ac',NULL,'bd723652187b',0,1798593575592);
CREATE INDEX messages_of_task ON messages (task, position);
CREATE INDEX actions_of_task ON actions (task, position);
CREATE INDEX actions_by_kind ON actions (task, kind, position);
CREATE INDEX open_actions ON actions (task, position) WHERE state IN ('pending', 'approved', 'running');
CREATE TRIGGER actions_are_exact BEFORE UPDATE OF kind, tool, arguments, fingerprint ON actions
    BEGIN SELECT raise(ABORT, 'what an action says never changes'); END;
CREATE INDEX pictures_of_message ON pictures (message);
CREATE INDEX pictures_of_action ON pictures (action);
CREATE INDEX handovers_of_message ON handovers (message);
CREATE INDEX handovers_of_action ON handovers (action);
CREATE INDEX usage_of_task ON usage (task);
CREATE INDEX usage_of_message ON usage (message);
CREATE INDEX audit_of_task ON audit (task, seq);
CREATE TRIGGER audit_is_never_changed BEFORE UPDATE ON audit
    BEGIN SELECT raise(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_is_never_cut BEFORE DELETE ON audit
    BEGIN SELECT raise(ABORT, 'the audit log is append-only'); END;
CREATE INDEX changed_paths ON paths (owner) WHERE copy IS NOT '=';
CREATE INDEX unsent_paths ON paths (owner) WHERE guest IS NOT '=';
CREATE INDEX steps_by_path ON steps (write, owner, path);
CREATE INDEX steps_of_copy ON steps (owner);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('copies',1);
INSERT INTO "sqlite_sequence" VALUES('audit',28);
INSERT INTO "sqlite_sequence" VALUES('writes',2);
COMMIT;
PRAGMA user_version = 1;
