"""Run by Alembic, on the connection and inside the lock that `Database.migrate` provides."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
