-- What Postgres has besides the tables. It comes after procrastinate's own schema.

-- The full-text index. The terms are split already, so no parser or locale has a say.
CREATE FUNCTION athlete_stem(term text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN term ~ '^[a-z]+$' THEN coalesce((ts_lexize('english_stem', term))[1], term) ELSE term END;

-- A tsvector takes 1 MB, and a word of it 2 kB.
CREATE FUNCTION athlete_words(terms text) RETURNS tsvector LANGUAGE sql IMMUTABLE
RETURN array_to_tsvector(ARRAY(
    SELECT athlete_stem(term) FROM string_to_table(left(terms, 300000), ' ') AS term
    WHERE octet_length(term) BETWEEN 1 AND 2000
));

-- From FTS5's syntax: each phrase is in double quotes, and a prefix has a star after them.
CREATE FUNCTION athlete_query(phrases text) RETURNS tsquery LANGUAGE sql IMMUTABLE
RETURN (
    SELECT string_agg(quote_literal(athlete_stem(left(part[1], 500))) || replace(part[2], '*', ':*'), ' & ')
    FROM regexp_matches(phrases, '"([^"]+)"(\*?)', 'g') AS part
)::tsquery;

CREATE TABLE passage_index (
    rowid bigint PRIMARY KEY,
    shelf text NOT NULL,
    terms text NOT NULL,
    words tsvector GENERATED ALWAYS AS (athlete_words(terms)) STORED
);
CREATE INDEX passage_index_by_shelf ON passage_index (shelf, rowid);
CREATE INDEX passage_index_by_word ON passage_index USING gin (words);

-- A job, locked by its key. A queue's name goes into a notification's, which is short.
CREATE INDEX athlete_jobs_by_key ON procrastinate_jobs (lock);
CREATE FUNCTION athlete_enqueue(queue text, key text) RETURNS bigint[] LANGUAGE sql
RETURN procrastinate_defer_jobs_v1(
    ARRAY[ROW(md5(queue), 'hold', 0, key, NULL, '{}', NULL)]::procrastinate_job_to_defer_v1[]
);

-- An item in an inbox commits together with its job. A terminal runs its own sessions.
CREATE FUNCTION athlete_inbox_filled() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM athlete_enqueue(channel, id), pg_notify('athlete_stirred', id)
    FROM sessions WHERE id = NEW.session AND channel <> 'terminal';
    RETURN NULL;
END $$;
CREATE TRIGGER athlete_inbox_filled AFTER INSERT ON inbox FOR EACH ROW EXECUTE FUNCTION athlete_inbox_filled();

CREATE FUNCTION athlete_outbox_filled() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_notify('athlete_mail', json_build_array(NEW.channel, NEW.chat)::text);
    RETURN NULL;
END $$;
CREATE TRIGGER athlete_outbox_filled AFTER INSERT ON outbox FOR EACH ROW WHEN (NEW.channel <> 'terminal')
EXECUTE FUNCTION athlete_outbox_filled();

-- A lead hears of each step of its teammate, and of the end of that one's job.
CREATE FUNCTION athlete_teammate_moved() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_notify('athlete_stirred', substr(chat, length('team:') + 1))
    FROM sessions WHERE id = to_jsonb(OLD) ->> TG_ARGV[0] AND starts_with(chat, 'team:');
    RETURN NULL;
END $$;
CREATE TRIGGER athlete_teammate_stepped AFTER UPDATE ON sessions FOR EACH ROW
WHEN (starts_with(NEW.chat, 'team:') AND NEW.channel <> 'terminal') EXECUTE FUNCTION athlete_teammate_moved('id');
CREATE TRIGGER athlete_teammate_rested AFTER DELETE ON procrastinate_jobs FOR EACH ROW
EXECUTE FUNCTION athlete_teammate_moved('lock');
