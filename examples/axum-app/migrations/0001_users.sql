CREATE TABLE users (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    team     text NOT NULL,
    email    text NOT NULL UNIQUE,
    welcomed boolean NOT NULL DEFAULT false
);
